"""Run native code in another process, where a crash, a hang or a huge allocation costs only its result."""

import contextlib
import itertools
import os
from collections.abc import Callable
from typing import Any, Generic, NoReturn, TypeVar

from protodump.base import guards, limits, process
from protodump.base.guards import Failure

T = TypeVar("T")
_FORKS_BEFORE_KEEPING = 2
_brief_works = itertools.count()
Arguments = Callable[[], tuple[Any, ...]]


class Isolated(Generic[T]):
    """Starts `work(*arguments())` at once.

    The command line forks, which is quickest. A library must not fork its host, and Windows cannot fork, so there
    a helper process does the work. `work` must therefore be a module's own function, and its arguments picklable.
    """

    def __init__(
        self,
        work: Callable[..., T],
        arguments: Arguments = tuple,
        seconds: int = limits.NATIVE_SECONDS,
        is_brief: bool = False,
    ):
        """Brief work goes to a process that is kept, once a few forks have shown that much of it is coming."""
        self._wait: Callable[[], T | Failure]
        try:
            if process.may_fork() and not (is_brief and next(_brief_works) >= _FORKS_BEFORE_KEEPING):
                self._wait = _Fork(lambda: work(*arguments()), seconds).wait
            else:
                from protodump.base import helper

                self._wait = helper.start(work, arguments(), seconds)
        except Exception as error:
            failure = guards.failure_of(error)
            self._wait = lambda: failure

    def result(self) -> T | Failure:
        return self._wait()


class _Fork:
    def __init__(self, work: Callable[[], Any], seconds: int) -> None:
        self._seconds = seconds
        self._pipe, write_end = os.pipe()
        self._child = process.fork()
        if self._child == 0:
            os.close(self._pipe)
            _serve(work, write_end, seconds)
        os.close(write_end)

    def wait(self) -> Any:
        import pickle

        try:
            with open(self._pipe, "rb") as pipe, contextlib.suppress(EOFError, pickle.UnpicklingError):
                return pickle.load(pipe)
        finally:
            exit_code = process.end_child(self._child)
        return guards.failure_of_exit(exit_code, self._seconds)


def _serve(work: Callable[[], object], pipe: int, seconds: int) -> NoReturn:
    try:
        guards.silence()
        answer = guards.pickled_outcome(work, seconds)
        with open(pipe, "wb") as out:
            out.write(answer)
    finally:
        os._exit(0)
