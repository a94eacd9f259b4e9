"""The process that runs native runtimes, and the temporary folder through which weights and values pass."""

import os
import tempfile
from collections.abc import Callable
from typing import Any

from protodump.base import limits
from protodump.base.guards import Failure, TimedOut
from protodump.base.helper import Helper, Task
from protodump.base.registry import imported
from protodump.run.runtimes.failures import RunFailed

_SECONDS_TO_START = 60
_FOR_TENSORS = "raise --run-timeout, or give smaller sizes with --dim"


class RunProcess:
    def __init__(self, loaders: list[str]) -> None:
        """Each loader is a `module:function` that imports a library. They run while the caller goes on."""
        self._folder = tempfile.TemporaryDirectory(prefix="protodump-", ignore_cleanup_errors=True)
        self._helper, self._is_started = Helper(), False
        self._helper.send(Task(_load, (loaders,), _SECONDS_TO_START, _all_memory()))

    def __enter__(self) -> "RunProcess":
        return self

    def __exit__(self, *_: object) -> None:
        self._helper.stop()
        self._folder.cleanup()

    def path(self, name: str) -> str:
        return os.path.join(self._folder.name, name)

    def call(
        self, work: Callable[..., Any], arguments: tuple[Any, ...], seconds: int, what: str, advice: str = _FOR_TENSORS
    ) -> Any:
        """`advice` is for work that takes too long."""
        if not self._is_started:
            self._is_started = True
            if isinstance(outcome := self._helper.receive(_SECONDS_TO_START), Failure):
                raise RunFailed(f"the runtime did not start: {outcome.reason}")
        if not self._helper.is_usable():
            raise RunFailed("the runtime has ended")
        self._helper.send(Task(work, arguments, seconds, _all_memory()))
        outcome = self._helper.receive(seconds)
        if isinstance(outcome, Failure):
            fix = f"; {advice}" if isinstance(outcome, TimedOut) else ""
            raise RunFailed(f"running {what} failed: {outcome.reason}{fix}")
        return outcome


def seconds_for(file_bytes: int, asked: int | None) -> int:
    """How long one run of a model may take."""
    return asked or limits.RUN_SECONDS + limits.RUN_SECONDS_A_GIB * file_bytes // limits.GIB


def _all_memory() -> int:
    """As address space, in which mapped weights and idle threads count too."""
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else 0
    return physical + limits.NATIVE_BYTES


def _load(loaders: list[str]) -> None:
    for loader in loaders:
        imported(loader)()
