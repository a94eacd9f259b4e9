"""Run native code in another process, where a crash, a hang or a huge allocation costs only its result."""

import contextlib
import itertools
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from protodump.base import guards, limits, process
from protodump.base.guards import Failure
from protodump.base.helper import Helper, Task

T = TypeVar("T")
_FORKS_BEFORE_KEEPING = 2
_brief_works = itertools.count()
_idle: list[Helper] = []  # starting one costs more than most work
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
        self._seconds = seconds
        self._is_kept = not process.may_fork() or (is_brief and next(_brief_works) >= _FORKS_BEFORE_KEEPING)
        self._helper: Helper | Failure
        try:
            if self._is_kept:
                self._helper = _idle_helper() or Helper(forks=process.may_fork())
                self._helper.send(Task(work, arguments(), seconds))
            else:
                # The fork works out the arguments too, while this process goes on.
                self._helper = Helper(forks=True, only_task=Task(lambda: work(*arguments()), (), seconds))
        except Exception as error:
            self._helper = guards.failure_of(error)

    def result(self) -> T | Failure:
        if isinstance(self._helper, Failure):
            return self._helper
        outcome: T | Failure = self._helper.receive(self._seconds)
        if self._is_kept:
            _idle.append(self._helper)
        else:
            self._helper.stop()
        return outcome


def _idle_helper() -> Helper | None:
    # Another thread may take the last one at any moment.
    with contextlib.suppress(IndexError):
        while not (helper := _idle.pop()).is_usable():
            pass
        return helper
    return None
