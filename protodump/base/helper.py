"""A second process that does isolated work where protodump may not fork, or would fork too often.

Starting one costs more than most work, so it waits for more. It ends with its host, whose pipe then closes.
"""

import contextlib
import os
import pickle
import subprocess
import sys
import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

from protodump.base import guards, limits, process

_PROGRAM = "import sys; sys.path[:] = sys.argv[1:]; from protodump.base.helper import serve; serve()"

_idle: "list[Helper]" = []


def start(work: Callable[..., Any], arguments: tuple[Any, ...], seconds: int) -> Callable[[], Any]:
    """Returns what waits for the result."""
    helper = _idle_helper() or Helper(process.may_fork())
    helper.send(work, arguments, seconds)

    def wait() -> Any:
        outcome = helper.receive(seconds)
        _idle.append(helper)
        return outcome

    return wait


def _idle_helper() -> "Helper | None":
    # Another thread may take the last one at any moment.
    with contextlib.suppress(IndexError):
        while not (helper := _idle.pop()).is_usable():
            pass
        return helper
    return None


class _Forked:
    """As much of a Popen as a Helper needs. A fork has its imports made already."""

    def __init__(self) -> None:
        (jobs, to_child), (from_child, answers) = os.pipe(), os.pipe()
        self.returncode: int | None = None
        self._pid = process.fork()
        if self._pid == 0:
            try:
                os.close(to_child)
                os.close(from_child)
                _serve(open(jobs, "rb"), open(answers, "wb"))  # noqa: SIM115
            finally:
                os._exit(0)
        os.close(jobs)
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


class Helper:
    def __init__(self, forks: bool = False) -> None:
        self._host = os.getpid()
        command = [sys.executable, "-c", _PROGRAM, *map(os.path.abspath, sys.path)]
        streams: Any = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self._child: Any = _Forked() if forks else subprocess.Popen(command, **streams)
        self.stop = weakref.finalize(self, _stop, self._child, self._host)

    def is_usable(self) -> bool:
        """A host that forks leaves its children copies of helpers that are not theirs."""
        return self._host == os.getpid() and self._child.poll() is None

    def send(
        self, work: Callable[..., Any], arguments: tuple[Any, ...], seconds: int, memory: int = limits.NATIVE_BYTES
    ) -> None:
        assert self._child.stdin is not None
        job = pickle.dumps((work, arguments, seconds, memory))
        # If it has died, `receive` says so.
        with contextlib.suppress(BrokenPipeError):
            self._child.stdin.write(job)
            self._child.stdin.flush()

    def receive(self, seconds: int) -> Any:
        assert self._child.stdout is not None
        try:
            return pickle.load(self._child.stdout)
        except (EOFError, pickle.UnpicklingError):
            self.stop()
            return guards.failure_of_exit(self._child.returncode, seconds)


def _stop(child: Any, host: int) -> None:
    if host == os.getpid():
        # Leaving the block closes the pipes and waits.
        with contextlib.suppress(OSError), child:
            child.kill()


def serve() -> None:
    process.claim()
    with open(os.dup(1), "wb") as answers:
        _serve(sys.stdin.buffer, answers)


def _serve(jobs: Any, answers: Any) -> None:
    guards.silence()
    while jobs.peek(1):
        work, arguments, seconds, memory = pickle.load(jobs)
        answers.write(guards.pickled_outcome(partial(work, *arguments), seconds, memory))
        answers.flush()
