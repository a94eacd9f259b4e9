"""A model's description: the inputs, outputs and states that callers see, and what its author noted."""

from dataclasses import replace
from typing import Any, NamedTuple

from protodump.base.naming import Namer
from protodump.model.graph import Graph, Value
from protodump.model.remainder import PROPERTY_PREFIX, Remainder
from protodump.model.types import Dim, ValueType
from protodump.readers.protobuf.remainders import Remainders

_SCALARS = {"int64Type": "int64", "doubleType": "float64", "stringType": "string"}
_KEYS = {"int64KeyType": "int64", "stringKeyType": "string"}
_ARRAY_DTYPES = {"DOUBLE": "float64", "INVALID_ARRAY_DATA_TYPE": None}
_CONVERTER = "com.github.apple.coremltools."
_CONVERTER_NOTES = ("source", "source_dialect")


class Interface(NamedTuple):
    inputs: list[Value]  # with the states
    outputs: list[Value]
    remainder: Remainder

    def as_graph(self, prefix: str = "") -> Graph:
        inputs, outputs = ([replace(each, name=prefix + each.name) for each in side] for side in self[:2])
        return Graph(inputs=inputs, outputs=outputs, remainder=dict(self.remainder))


def interfaces(description: Any, remainders: Remainders) -> dict[str, Interface]:
    """By the name of each function that it describes. What it says of the model itself has no name."""
    found, namer = {}, Namer()
    for message in (description, *description.functions):
        inputs = [_feature(each, remainders) for each in (*message.input, *message.state)]
        outputs = [_feature(each, remainders) for each in message.output]
        rest = remainders.of(message, ("input", "output", "state", "name", "functions", "metadata"))
        if optional := [output.name for output in outputs if output.optional]:
            rest["optional outputs"] = optional
        if message.state:
            rest["states"] = sorted(state.name for state in message.state)
        found[namer.unique(getattr(message, "name", ""))] = Interface(inputs, outputs, rest)
    return found


def _feature(message: Any, remainders: Remainders) -> Value:
    value = Value(message.name, optional=message.type.isOptional)
    value.notes = {"doc_string": message.shortDescription} if message.shortDescription else {}
    value.remainder = remainders.of(message, ("name", "shortDescription", "type")) | remainders.unknown(
        message.type, "type."
    )
    if kind := message.type.WhichOneof("Type"):
        own = getattr(message.type, kind)
        is_state = kind == "stateType" and own.HasField("arrayType")
        if is_state:
            value.remainder |= remainders.unknown(own, "state.")
            kind, own = "multiArrayType", own.arrayType
        value.type, modelled = _type(kind, own)
        value.type = value.type._replace(traits=(("state", "true"),)) if is_state else value.type
        value.remainder |= remainders.of(own, modelled) | remainders.unknown_within(own)
    return value


def _type(kind: str, message: Any) -> tuple[ValueType, tuple[str, ...]]:
    """And the fields that it stands for."""
    if kind == "multiArrayType":
        found = _array(message)
        return found, ("dataType", *_if_fixed(found, "shape"))
    if kind == "imageType":
        colours = _symbol(message, "colorSpace")
        sizes = [(each.height, each.width) for each in message.enumeratedSizes.sizes]
        ranges = message.imageSizeRange
        bounds = [ranges.heightRange, ranges.widthRange] if message.HasField("imageSizeRange") else []
        found = ValueType(
            "image", _flexible([message.height, message.width], sizes, bounds), traits=(("colors", colours),)
        )
        return found, ("colorSpace", *_if_fixed(found, "height", "width"))
    if kind == "dictionaryType":
        return ValueType(_KEYS.get(message.WhichOneof("KeyType")), None, "map", ValueType("float64", ())), tuple(_KEYS)
    if kind == "sequenceType":
        element = ValueType(_SCALARS.get(message.WhichOneof("Type")), ())
        return ValueType(None, None, "sequence", element), tuple(_SCALARS)
    return ValueType(_SCALARS.get(kind, kind), ()), ()


def _if_fixed(value_type: ValueType, *fields: str) -> tuple[str, ...]:
    """Where callers may choose a size, the type does not say which is the usual one."""
    return () if None in (value_type.shape or ()) else fields


def _array(message: Any) -> ValueType:
    name = _symbol(message, "dataType")
    shapes = [each.shape for each in message.enumeratedShapes.shapes]
    shape = _flexible(message.shape, shapes, message.shapeRange.sizeRanges)
    return ValueType(_ARRAY_DTYPES.get(name, name.lower()), shape or None)


def _flexible(usual: list[int], choices: list[Any], bounds: list[Any]) -> tuple[Dim, ...]:
    """With None for each size that a caller may choose."""

    def is_fixed(axis: int, size: int) -> bool:
        ends = [end for each in bounds[axis : axis + 1] for end in (each.lowerBound, each.upperBound)]
        return all(each == size for each in (*ends, *(own for each in choices for own in each[axis : axis + 1])))

    return tuple(size if is_fixed(axis, size) else None for axis, size in enumerate(usual))


def _symbol(message: Any, name: str) -> str:
    number, members = getattr(message, name), message.DESCRIPTOR.fields_by_name[name].enum_type.values_by_number
    return str(members[number].name) if number in members else f"type {number}"


def metadata(message: Any, remainders: Remainders) -> tuple[Remainder, Remainder]:
    """A remainder, since an app may read its classes from what an author defined, and notes."""
    properties = dict(message.userDefined)
    # It changes with each conversion, and says nothing of the model.
    properties.pop(f"{_CONVERTER}conversion_date", None)
    notes = {key: each for key in ("author", "license", "versionString") if (each := getattr(message, key))}
    if message.shortDescription:
        notes["doc_string"] = message.shortDescription
    notes |= {key: properties.pop(_CONVERTER + key) for key in _CONVERTER_NOTES if _CONVERTER + key in properties}
    if f"{_CONVERTER}version" in properties:
        notes |= {"producer_name": "coremltools", "producer_version": properties.pop(f"{_CONVERTER}version")}
    modelled = ("author", "license", "versionString", "shortDescription", "userDefined")
    rest = {f"metadata.{key}": each for key, each in remainders.of(message, modelled).items()}
    return {PROPERTY_PREFIX + key: each for key, each in properties.items()} | rest, notes
