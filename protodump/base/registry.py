"""Things that are known by name, and imported only when they are asked for."""

import importlib
from collections.abc import Iterator
from typing import Any, Generic, TypeVar

from protodump.base.errors import ProtodumpError
from protodump.base.spelling import suggestion

T = TypeVar("T")


def imported(reference: str) -> Any:
    """What `package.module:name` refers to."""
    module, _, name = reference.partition(":")
    return getattr(importlib.import_module(module), name)


class Registry(Generic[T]):
    def __init__(self, noun: str, references: dict[str, str]) -> None:
        self._noun, self._references = noun, references

    def __iter__(self) -> Iterator[str]:
        return iter(self._references)

    def __getitem__(self, name: str) -> T:
        if name not in self._references:
            raise ProtodumpError(f"{name!r} is not a {self._noun}; {suggestion(name, self._references)}")
        found: T = imported(self._references[name])
        return found
