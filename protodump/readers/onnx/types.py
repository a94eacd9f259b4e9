"""ONNX's TypeProto, to and from ValueType."""

from typing import Any

from protodump.model import dtypes
from protodump.model.remainder import Remainder
from protodump.model.text import decode
from protodump.model.types import Dim, ValueType
from protodump.readers.protobuf.remainders import Remainders


def read_type(message: Any) -> ValueType | None:
    which = message.WhichOneof("value")
    if which is None:
        return None
    inner = getattr(message, which)
    if which in ("tensor_type", "sparse_tensor_type"):
        dtype = dtypes.from_number(inner.elem_type) if inner.HasField("elem_type") else None
        shape = tuple(map(_read_dim, inner.shape.dim)) if inner.HasField("shape") else None
        return ValueType(dtype, shape, "tensor" if which == "tensor_type" else "sparse")
    if which == "map_type":
        return ValueType(dtypes.from_number(inner.key_type), None, "map", read_type(inner.value_type))
    if which == "opaque_type":
        return ValueType(kind="opaque", traits=(("domain", decode(inner.domain)), ("name", decode(inner.name))))
    return ValueType(kind=which.removesuffix("_type"), element=read_type(inner.elem_type))


def _read_dim(dim: Any) -> Dim:
    size: int = dim.dim_value
    if size or dim.HasField("dim_value"):
        return size
    return decode(dim.dim_param) or None


def type_remainder(message: Any, remainders: Remainders, prefix: str = "type.") -> Remainder:
    """Denotations and unknown fields, at any depth."""
    found = remainders.unknown(message, prefix)
    for field, value in message.ListFields():
        if field.name == "denotation" and value:
            found[prefix + "denotation"] = decode(value)
        elif field.name == "dim":
            for axis, dim in enumerate(value):
                if dim.denotation or remainders.any_unknown:
                    found |= type_remainder(dim, remainders, f"{prefix}dim[{axis}].")
        elif field.message_type is not None:
            found |= type_remainder(value, remainders, f"{prefix}{field.name}.")
    return found


def write_type(value_type: ValueType, message: Any) -> None:
    if value_type.kind in ("tensor", "sparse"):
        inner = message.tensor_type if value_type.kind == "tensor" else message.sparse_tensor_type
        inner.elem_type = dtypes.to_number(value_type.dtype or "")
        if value_type.shape is not None:
            inner.shape.SetInParent()
        for dim in value_type.shape or ():
            added = inner.shape.dim.add()
            if isinstance(dim, str):
                added.dim_param = dim
            elif dim is not None and dim >= 0:
                added.dim_value = dim
    elif value_type.element is not None and value_type.kind == "map":
        message.map_type.key_type = dtypes.to_number(value_type.dtype or "")
        write_type(value_type.element, message.map_type.value_type)
    elif value_type.element is not None:
        write_type(value_type.element, getattr(message, f"{value_type.kind}_type").elem_type)
