"""Keep pydantic out of a plain run.

Newer releases of Typer check every value with it, and importing it is a quarter of a short diff. A string, a switch or
a valid choice needs no checking, so Typer's checker is built only for a value that is something else.
"""

import enum
from collections.abc import Callable
from functools import cached_property
from typing import Any

import typer.core

_HOOK = "build_runtime_param"  # older releases have none, and need none


def defer_checkers() -> None:
    build = getattr(typer.core, _HOOK, None)
    if build is not None and not isinstance(build, _Builder):
        setattr(typer.core, _HOOK, _Builder(build))


class _Builder:
    def __init__(self, build: Callable[..., Any]) -> None:
        self._build = build

    def __call__(self, descriptor: Any) -> "_Deferred":
        return _Deferred(self._build, descriptor)


class _Deferred:
    def __init__(self, build: Callable[..., Any], descriptor: Any) -> None:
        self._build, self._descriptor = build, descriptor

    @cached_property
    def _checker(self) -> Any:
        return self._build(self._descriptor)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._checker, name)

    def coerce(self, value: Any, *context: Any, **named: Any) -> Any:
        wanted = self._descriptor.annotation
        if wanted == list[str] and (value is None or isinstance(value, list | tuple)):
            return () if value is None else list(value)
        if value is None or (wanted in (str, bool) and type(value) is wanted):
            return value
        if isinstance(wanted, enum.EnumType) and value in wanted.__members__:
            return wanted(value)
        return self._checker.coerce(value, *context, **named)
