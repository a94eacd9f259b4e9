"""A second process that is sent tasks and answers each. It ends with its host, whose pipe then closes."""

import contextlib
import os
import sys
import weakref
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

from protodump.base import guards, limits, process

_PROGRAM = "import sys; sys.path[:] = sys.argv[1:]; from protodump.base.helper import serve; serve()"


class Task(NamedTuple):
    work: Callable[..., Any]
    arguments: tuple[Any, ...]
    seconds: int
    memory: int = limits.NATIVE_BYTES


class Helper:
    def __init__(self, forks: bool = False, only_task: Task | None = None) -> None:
        """A fork has its imports made already. It can also be born with its only task, which then needs no pickling."""
        self._host = os.getpid()
        self._child: Any = _Fork(only_task) if forks else _new_interpreter()
        self.stop = weakref.finalize(self, _stop, self._child, self._host)

    def is_usable(self) -> bool:
        """A host that forks leaves its children copies of helpers that are not theirs."""
        return self._host == os.getpid() and self._child.poll() is None

    def send(self, task: Task) -> None:
        import pickle

        message = pickle.dumps(task)
        # If it has died, `receive` says so.
        with contextlib.suppress(BrokenPipeError):
            self._child.stdin.write(message)
            self._child.stdin.flush()

    def receive(self, seconds: int) -> Any:
        """The task's result, or a Failure."""
        import pickle

        try:
            return pickle.load(self._child.stdout)
        except (EOFError, pickle.UnpicklingError):
            self.stop()
            return guards.failure_of_exit(self._child.returncode, seconds)


def _new_interpreter() -> Any:
    from subprocess import DEVNULL, PIPE, Popen

    command = [sys.executable, "-c", _PROGRAM, *map(os.path.abspath, sys.path)]
    return Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)


class _Fork:
    """As much of a Popen as a Helper needs."""

    def __init__(self, only_task: Task | None) -> None:
        (tasks, to_child), (from_child, answers) = os.pipe(), os.pipe()
        self.returncode: int | None = None
        self._pid = process.fork()
        if self._pid == 0:
            try:
                os.close(to_child)
                os.close(from_child)
                _answer([only_task] if only_task else _tasks_from(open(tasks, "rb")), open(answers, "wb"))  # noqa: SIM115
            finally:
                os._exit(0)
        os.close(tasks)
        os.close(answers)
        self.stdin, self.stdout = open(to_child, "wb"), open(from_child, "rb")  # noqa: SIM115

    def poll(self) -> int | None:
        return self.returncode

    def kill(self) -> None:
        self.returncode = process.end_child(self._pid) or -1

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        self.stdout.close()
        self.stdin.close()


def _stop(child: Any, host: int) -> None:
    if host == os.getpid():
        # Leaving the block closes the pipes and waits.
        with contextlib.suppress(OSError), child:
            child.kill()


def serve() -> None:
    process.claim()
    with open(os.dup(1), "wb") as answers:
        _answer(_tasks_from(sys.stdin.buffer), answers)


def _tasks_from(pipe: Any) -> Iterator[Task]:
    import pickle

    while pipe.peek(1):
        yield pickle.load(pipe)


def _answer(tasks: Iterable[Task], answers: Any) -> None:
    guards.silence()
    for task in tasks:
        answers.write(guards.pickled_outcome(partial(task.work, *task.arguments), task.seconds, task.memory))
        answers.flush()
