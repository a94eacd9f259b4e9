"""The types and the constants of an ML Program."""

from typing import Any

from protodump.model import dtypes
from protodump.model.blob import Blob, MemoryBlob
from protodump.model.graph import Attribute, AttributeKind, Value
from protodump.model.packed_bits import Unpacked
from protodump.model.remainder import Remainder
from protodump.model.tensor import SMALL_COUNT, Tensor, pack_strings
from protodump.model.text import decode, encode
from protodump.model.types import Dim, ValueType
from protodump.readers import decoding
from protodump.readers.coreml.context import Context
from protodump.readers.protobuf import payloads

_OTHER_NAMES = {"FLOAT8E4M3FN": "float8_e4m3fn", "FLOAT8E5M2": "float8_e5m2"}
_NARROW = {"int4": 4, "uint1": 1, "uint2": 2, "uint3": 3, "uint4": 4, "uint6": 6}
# The dtypes that each list of an immediate value can hold.
_LISTS = {
    "bools": ("bool",),
    "doubles": ("float64",),
    "floats": ("float32",),
    "ints": ("int8", "int16", "int32", "uint8", "uint16", "uint32"),
    "longInts": ("int64", "uint64"),
    "strings": ("string",),
}
_KINDS = {
    "bool": AttributeKind.BOOL,
    "float": AttributeKind.FLOAT,
    "int": AttributeKind.INT,
    "string": AttributeKind.STRING,
}
_USUAL_DTYPES = ("bool", "float32", "int32", "string")


def typed_value(context: Context, message: Any) -> Value:
    """Of a NamedValueType."""
    value = Value(message.name, remainder=context.remainders.unknown(message))
    value.type, rest = value_type(context, message.type)
    value.remainder |= rest
    return value


def value_type(context: Context, message: Any) -> tuple[ValueType | None, Remainder]:
    """With it the whole message, unless the type says all that is in it."""
    found, is_whole = _type(message)
    is_whole = is_whole and not context.remainders.unknown_within(message)
    return found, {} if is_whole else {"type": context.remainders.of(message)}


def _type(message: Any) -> tuple[ValueType | None, bool]:
    kind = message.WhichOneof("type")
    if kind == "tensorType":
        own = message.tensorType
        shape = tuple(map(_size, own.dimensions))
        is_plain = not own.attributes and not any(each.unknown.variadic for each in own.dimensions)
        is_ranked = own.rank == len(shape)
        return ValueType(_dtype(own), shape if is_ranked else None), is_plain and (
            is_ranked or (own.rank, shape) == (-1, ())
        )
    if kind == "stateType":
        inner, is_whole = _type(message.stateType.wrappedType)
        return inner and inner._replace(traits=(("state", "true"),)), is_whole and bool(inner and not inner.traits)
    if kind == "listType":
        return ValueType(kind="sequence", element=_type(message.listType.type)[0]), False
    if kind == "dictionaryType":
        key, value = (_type(each)[0] for each in (message.dictionaryType.keyType, message.dictionaryType.valueType))
        return ValueType(key and key.dtype, None, "map", value), False
    return None, kind is None


def _size(dimension: Any) -> Dim:
    return int(dimension.constant.size) if dimension.HasField("constant") else None


def _dtype(tensor_type: Any) -> str:
    number, members = tensor_type.dataType, tensor_type.DESCRIPTOR.fields_by_name["dataType"].enum_type.values_by_number
    name: str = members[number].name if number in members else f"type {number}"
    return _OTHER_NAMES.get(name, name.lower())


def read_constant(context: Context, message: Any) -> Tensor | None:
    """None for a Value that is no tensor, or whose values are not of its type."""
    found, rest = value_type(context, message.type)
    if (
        not (found and found.dtype and message.type.HasField("tensorType"))
        or found.shape is None
        or None in found.shape
    ):
        return None
    tensor = Tensor("", found.dtype, decoding.checked_shape((int(each or 0) for each in found.shape), ""), None)
    if message.HasField("blobFileValue"):
        place = message.blobFileValue
        bits = _NARROW.get(tensor.dtype, 0)
        tensor.data, tensor.location = context.side_data(place.fileName, place.offset, tensor.dtype, bits, tensor.count)
    else:
        tensor.data = _immediate(context, message.immediateValue.tensor, tensor)
    tensor.remainder = rest | context.remainders.unknown_within(message)
    tensor.notes = {"doc_string": message.docString} if message.docString else {}
    return tensor if tensor.data else None


def _unpacked(data: Blob, tensor: Tensor) -> Blob:
    return Unpacked(data, _NARROW[tensor.dtype], tensor.count) if tensor.dtype in _NARROW else data


def _immediate(context: Context, message: Any, tensor: Tensor) -> Blob | None:
    kind = message.WhichOneof("value")
    if kind == "bytes" and tensor.dtype != "string":
        return _unpacked(MemoryBlob(message.bytes.values), tensor)
    if tensor.dtype not in _LISTS.get(kind, ()):
        return None
    if kind == "strings":
        return MemoryBlob(pack_strings(map(encode, message.strings.values)))
    facts, listed = dtypes.facts(tensor.dtype), getattr(message, kind)
    if facts.bits < 32 and not all(-(1 << facts.bits - 1) <= each < 1 << facts.bits for each in listed.values):
        return None
    return payloads.numbers(listed, "values", facts.width, None, context.scratch)


def read_plain(context: Context, message: Any) -> Any:
    """Any Value, as plain data."""
    if tensor := read_constant(context, message):
        setting = as_attribute("", tensor)
        is_text = setting and setting.kind == AttributeKind.STRING and not (setting.remainder or setting.notes)
        return decode(setting.value) if setting and is_text else tensor
    found = context.remainders.of(message)
    _read_side_data(context, message, found)
    return found


def _read_side_data(context: Context, message: Any, found: Remainder) -> None:
    """Values in another file must not be known by their offsets alone."""
    if message.HasField("blobFileValue"):
        place, dtype = message.blobFileValue, _dtype(message.type.tensorType)
        data, location = context.side_data(place.fileName, place.offset, dtype)
        found.setdefault("side data", []).append(Tensor("", "file", (), data, location))
    immediate = message.immediateValue
    pairs = (each for pair in immediate.dictionary.values for each in (pair.key, pair.value))
    for element in (*immediate.tuple.values, *immediate.list.values, *pairs):
        _read_side_data(context, element, found)


def as_labels(context: Context, name: str, message: Any) -> Attribute | None:
    """None unless the Value is a list of lone strings or integers, as a classifier's labels are."""
    items = message.immediateValue.list.values
    tensors = [read_constant(context, each) for each in items]
    labels = [found for each in tensors if each and (found := as_attribute(name, each))]
    kinds = {each.kind for each in labels}
    if len(labels) < len(items) or kinds not in ({AttributeKind.STRING}, {AttributeKind.INT}):
        return None
    attribute = Attribute(name, kinds.pop().as_list, [each.value for each in labels])
    attribute.remainder = context.remainders.unknown_within(message) | {
        key: of for each in labels for key, of in each.remainder.items()
    }
    attribute.notes = context.remainders.of(message, ("immediateValue",)) | {
        key: of for each in labels for key, of in each.notes.items()
    }
    return attribute


def as_attribute(name: str, tensor: Tensor) -> Attribute | None:
    """None unless it is a scalar or a short list that the program itself holds."""
    kind = _KINDS.get(dtypes.facts(tensor.dtype).kind)
    is_short = len(tensor.shape) <= 1 and tensor.count <= SMALL_COUNT and not (tensor.location or tensor.coding)
    values = tensor.values() if kind and is_short and tensor.dtype != "float64" else None
    if kind is None or values is None or len(values) != tensor.count:
        return None
    attribute = Attribute(name, kind.as_list, values) if tensor.shape else Attribute(name, kind, values[0])
    attribute.remainder = tensor.remainder
    attribute.notes = tensor.notes | ({} if tensor.dtype in _USUAL_DTYPES else {"dtype": tensor.dtype})
    return attribute
