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

from protodump.base import guards, process

_PROGRAM = "import sys; sys.path[:] = sys.argv[1:]; from protodump.base.helper import serve; serve()"

_idle: "list[_Helper]" = []


def start(work: Callable[..., Any], arguments: tuple[Any, ...], seconds: int) -> Callable[[], Any]:
    """Returns what waits for the result."""
    job = pickle.dumps((work, arguments, seconds))
    helper = _idle_helper() or _Helper()
    helper.send(job)
    return partial(helper.receive, seconds)


def _idle_helper() -> "_Helper | None":
    # Another thread may take the last one at any moment.
    with contextlib.suppress(IndexError):
        while not (helper := _idle.pop()).is_usable():
            pass
        return helper
    return None


class _Helper:
    def __init__(self) -> None:
        self._host = os.getpid()
        command = [sys.executable, "-c", _PROGRAM, *map(os.path.abspath, sys.path)]
        self._child = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        self._stop = weakref.finalize(self, _stop, self._child, self._host)

    def is_usable(self) -> bool:
        """A host that forks leaves its children copies of helpers that are not theirs."""
        return self._host == os.getpid() and self._child.poll() is None

    def send(self, job: bytes) -> None:
        assert self._child.stdin is not None
        self._child.stdin.write(job)
        self._child.stdin.flush()

    def receive(self, seconds: int) -> Any:
        assert self._child.stdout is not None
        try:
            outcome = pickle.load(self._child.stdout)
        except (EOFError, pickle.UnpicklingError):
            self._stop()
            return guards.failure_of_exit(self._child.returncode, seconds)
        _idle.append(self)
        return outcome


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
            work, arguments, seconds = pickle.load(sys.stdin.buffer)
            answers.write(guards.pickled_outcome(partial(work, *arguments), seconds))
            answers.flush()
