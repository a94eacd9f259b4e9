"""Attributes and plain data as keys: equal where the values are equal, bit by bit."""

import math
import struct
from collections.abc import Hashable
from typing import Any

from protodump.base.errors import Unreadable
from protodump.model.graph import Attribute, AttributeKind, Graph
from protodump.model.remainder import Bag, Ref
from protodump.model.tensor import Tensor

# Protobuf lets a writer leave out a value that is zero.
_ZEROS: dict[str, Any] = {AttributeKind.FLOAT: 0.0, AttributeKind.INT: 0, AttributeKind.STRING: b""}


def by_name(attributes: list[Attribute]) -> dict[str, Attribute]:
    """Without those that are compared elsewhere. A name that comes twice keeps both."""
    found: dict[str, Attribute] = {}
    for attribute in attributes:
        if not attribute.is_restated:
            name = attribute.name
            while name in found:
                name += " (again)"
            found[name] = attribute
    return found


def effective_value(attribute: Attribute) -> Any:
    if attribute.value is None:
        return [] if attribute.kind.is_list else _ZEROS.get(attribute.kind)
    return attribute.value


def attribute_key(attribute: Attribute) -> Hashable:
    """Equal for equal values, bit by bit. Graphs and mentions are opaque: the pairing compares those."""
    value = effective_value(attribute)
    if attribute.kind in (AttributeKind.INTS, AttributeKind.STRINGS):
        return attribute.kind, tuple(value)
    if attribute.kind == AttributeKind.FLOATS:
        return attribute.kind, struct.pack(f"<{len(value)}d", *value)
    return attribute.kind, plain_key(value)


def plain_key(value: Any) -> Hashable:
    if isinstance(value, float):
        return value if value and not math.isnan(value) else struct.pack("<d", value)
    if isinstance(value, list):
        keys = [plain_key(item) for item in value]
        return tuple(sorted(keys, key=repr) if isinstance(value, Bag) else keys)
    if isinstance(value, dict):
        return tuple((key, plain_key(value[key])) for key in sorted(value))
    if isinstance(value, Tensor):
        try:
            return value.type, value.digest()
        except Unreadable:
            return value.type, None
    if isinstance(value, Ref | Graph):
        return type(value).__name__
    key: Hashable = value
    return key
