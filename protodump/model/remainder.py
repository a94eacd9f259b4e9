"""What a reader does not model is kept as plain data, so that it is compared all the same.

Plain data is JSON's types, plus Ref, Bag and Tensor.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

Remainder = dict[str, Any]
# Starts the key of a property that a model's author attached, such as its class names.
PROPERTY_PREFIX = "metadata_props."


@dataclass(frozen=True, slots=True)
class Ref:
    """A mention of something by name. It is compared through the pairing, so a rename leaves it equal."""

    kind: str  # "value" (a value or a node) or "function"
    name: str


class Bag(list[Any]):
    """A list whose order means nothing."""


def refs(plain: Any, path: tuple[str | int, ...] = ()) -> Iterator[tuple[tuple[str | int, ...], Ref]]:
    if isinstance(plain, Ref):
        yield path, plain
    elif isinstance(plain, dict):
        for key in sorted(plain):
            yield from refs(plain[key], (*path, key))
    elif isinstance(plain, list):
        for index, item in enumerate(plain):
            if isinstance(item, Ref | dict | list):
                yield from refs(item, path if isinstance(plain, Bag) else (*path, index))


class _Nothing(dict[Any, Any]):
    """Empty for good. Adding to it with `|=` gives a new dict."""

    def __ior__(self, other: Any) -> dict[Any, Any]:  # type: ignore[override,misc]
        return dict(other)

    def _refuse(self, *_: Any) -> Any:
        raise TypeError("this dict is shared, and must stay empty")

    __setitem__ = setdefault = update = _refuse  # type: ignore[assignment]


# Most nodes have no remainder and no notes. Dicts of their own would be a third of their memory.
NOTHING: dict[Any, Any] = _Nothing()
