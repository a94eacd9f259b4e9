"""The process that runs the models, and the temporary folder through which their weights and values pass."""

import os
import tempfile
from collections.abc import Callable
from typing import Any

from protodump.base import limits
from protodump.base.guards import Failure, TimedOut
from protodump.base.helper import Helper, Task

_SECONDS_TO_START = 60


class RunFailed(Exception):
    """Its message is for the report, which still stands."""


class Runtime:
    def __init__(self) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="protodump-", ignore_cleanup_errors=True)
        self._helper, self._is_started = Helper(), False
        self._helper.send(Task(_load, (), _SECONDS_TO_START, _all_memory()))

    def __enter__(self) -> "Runtime":
        return self

    def __exit__(self, *_: object) -> None:
        self._helper.stop()
        self._folder.cleanup()

    def path(self, name: str) -> str:
        return os.path.join(self._folder.name, name)

    def call(self, work: Callable[..., Any], arguments: tuple[Any, ...], seconds: int, what: str) -> Any:
        if not self._is_started:
            self._is_started = True
            if isinstance(outcome := self._helper.receive(_SECONDS_TO_START), Failure):
                raise RunFailed(f"ONNX Runtime did not start: {outcome.reason}")
        if not self._helper.is_usable():
            raise RunFailed("ONNX Runtime has ended")
        self._helper.send(Task(work, arguments, seconds, _all_memory()))
        outcome = self._helper.receive(seconds)
        if isinstance(outcome, Failure):
            fix = "; raise --run-timeout, or give smaller sizes with --dim" if isinstance(outcome, TimedOut) else ""
            raise RunFailed(f"running {what} failed: {outcome.reason}{fix}")
        return outcome


def _all_memory() -> int:
    """As address space, in which mapped weights and idle threads count too."""
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else 0
    return physical + limits.NATIVE_BYTES


def _load() -> None:
    # Unless told before it loads, ONNX Runtime reports each model to its makers.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
