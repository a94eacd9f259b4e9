"""A second Python that does isolated work where protodump may not fork.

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
    helper = _idle_helper() or Helper()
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


class Helper:
    def __init__(self) -> None:
        self._host = os.getpid()
        command = [sys.executable, "-c", _PROGRAM, *map(os.path.abspath, sys.path)]
        self._child = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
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


def _stop(child: "subprocess.Popen[bytes]", host: int) -> None:
    if host == os.getpid():
        # Leaving the block closes the pipes and waits.
        with contextlib.suppress(OSError), child:
            child.kill()


def serve() -> None:
    process.claim()
    with open(os.dup(1), "wb") as answers:
        guards.silence()
        while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
            work, arguments, seconds, memory = pickle.load(sys.stdin.buffer)
            answers.write(guards.pickled_outcome(partial(work, *arguments), seconds, memory))
            answers.flush()
