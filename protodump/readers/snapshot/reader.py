"""Read a snapshot, the JSON that `dump --style json` writes. Every value is checked: people edit such files."""

import struct
from typing import Any, TypeVar

from protodump.base.errors import Malformed
from protodump.model import dtypes
from protodump.model.blob import MemoryBlob, Missing, OnlyDigest
from protodump.model.categories import Category
from protodump.model.graph import Attribute, AttributeKind, Function, Graph, Model, Node, Value
from protodump.model.remainder import Bag, Ref
from protodump.model.snapshot_format import RESTATED, VERSION, VERSION_KEY
from protodump.model.tensor import Coding, Tensor, tensor_of
from protodump.model.text import encode
from protodump.model.types import ValueType
from protodump.readers import codings, decoding, registry
from protodump.readers.protobuf import text_forms
from protodump.readers.request import Form, Request

T = TypeVar("T")
Json = dict[str, Any]

_CATEGORIES = (Category.ATTRIBUTE, Category.SHAPE, Category.VERSION, Category.METADATA, RESTATED)
_KINDS = ("tensor", "sparse", "sequence", "optional", "map", "opaque")
_SCALARS: dict[str, type] = {
    AttributeKind.INT: int,
    AttributeKind.BOOL: bool,
    AttributeKind.SYMBOL: str,
    AttributeKind.REFERENCE: str,
}


def read(request: Request) -> Model:
    if request.form != Form.JSON:
        raise Malformed("a snapshot is JSON, and this is not")
    data = _checked(text_forms.load_json(request.text), dict, "the file")
    version = _get(data, VERSION_KEY, int)
    if version != VERSION:
        raise Malformed(f"it is a snapshot of version {version}, and this release reads {VERSION}; upgrade protodump")
    _known(data, f"{VERSION_KEY} format framework reading graph functions variables opsets versions op_defaults unread")
    framework = _get(data, "framework", str)
    dialect = registry.dialect_named(framework)
    if dialect is None:
        raise Malformed(f"its framework, {framework!r}, is unknown; upgrade protodump")
    model = Model("snapshot", dialect, snapshot_of=_get(data, "format", str), **_extras(data))
    model.graph = _graph(data["graph"]) if "graph" in data else None
    model.functions = [_function(each) for each in _list(data, "functions", dict)]
    model.variables = [_tensor(each) for each in _list(data, "variables", dict)]
    model.opsets, model.reading = _opsets(data), _get(data, "reading", int, 1)
    model.versions, model.unread = _map(data, "versions", int), _map(data, "unread", str)
    model.op_defaults = {op: [*map(_attribute, each)] for op, each in _map(data, "op_defaults", list).items()}
    return model


def _checked(value: Any, kind: type[T], what: str) -> T:
    if type(value) is not kind or (isinstance(value, int) and value.bit_length() > 64):
        raise Malformed(f"in this snapshot, {what} is not a proper {kind.__name__}; write the snapshot again")
    checked: T = value
    return checked


def _get(data: Json, key: str, kind: type[T], default: T | None = None) -> T:
    return _checked(data.get(key, default), kind, repr(key))


def _list(data: Json, key: str, kind: type[T]) -> list[T]:
    return [_checked(item, kind, f"an item of {key!r}") for item in _get(data, key, list, [])]


def _map(data: Json, key: str, kind: type[T]) -> dict[str, T]:
    return {name: _checked(item, kind, f"an item of {key!r}") for name, item in _get(data, key, dict, {}).items()}


def _known(data: Any, keys: str) -> Json:
    unknown = _checked(data, dict, "an entry").keys() - {*keys.split(), "remainder", "notes"}
    if unknown:
        raise Malformed(f"this snapshot has an unknown key, {min(unknown)!r}; upgrade protodump or write it again")
    known: Json = data
    return known


def _extras(data: Json) -> dict[str, Any]:
    return {
        key: {name: _plain(item) for name, item in _get(data, key, dict, {}).items()} for key in ("remainder", "notes")
    }


def _opsets(data: Json) -> list[tuple[str, int]]:
    return [(_get(each, "domain", str), _get(each, "version", int)) for each in _list(data, "opsets", dict)]


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if not isinstance(value, dict):
        return value
    tag = next(iter(value)) if len(value) == 1 else ""
    if tag in ("$value", "$function"):
        return Ref(tag[1:], _get(value, tag, str))
    if tag == "$bag":
        return Bag(_plain(_get(value, tag, list)))
    if tag == "$tensor":
        return _tensor(value[tag])
    return {key: _plain(item) for key, item in (_get(value, tag, dict) if tag == "$map" else value).items()}


def _function(data: Json) -> Function:
    _known(data, "key body attributes opsets")
    attributes = [_attribute(each) for each in _list(data, "attributes", dict)]
    return Function(_get(data, "key", str), _graph(data.get("body")), attributes, _opsets(data))


def _graph(data: Any) -> Graph:
    _known(data, "name nodes inputs outputs annotations initializers")
    inputs, outputs, annotations = (
        [_value(v) for v in _list(data, key, dict)] for key in ("inputs", "outputs", "annotations")
    )
    nodes, initializers = (map(_node, _list(data, "nodes", dict)), map(_tensor, _list(data, "initializers", dict)))
    return Graph(_get(data, "name", str, ""), [*nodes], inputs, outputs, annotations, [*initializers], **_extras(data))


def _node(data: Json) -> Node:
    _known(data, "name op domain inputs outputs attributes controls aliases constant calls")
    node = Node(
        _get(data, "name", str, ""),
        _get(data, "op", str, ""),
        _list(data, "inputs", str),
        _list(data, "outputs", str),
        **_extras(data),
    )
    node.attributes = [_attribute(each) for each in _list(data, "attributes", dict)]
    node.domain, node.controls = _get(data, "domain", str, ""), _list(data, "controls", str)
    node.calls = _get(data, "calls", str, "") or None
    for name, port in _get(data, "aliases", dict, {}).items():
        node.aliases[name] = port if type(port) is int and port >= 0 else _checked(port, str, "a port")
    if "constant" in data:
        _checked(node.outputs[0] if node.outputs else None, str, "a constant's output")
        node.constant = _tensor(data["constant"])
        node.attributes.append(Attribute("value", AttributeKind.TENSOR, node.constant, is_restated=True))
    return node


def _value(data: Json) -> Value:
    _known(data, "name type binds signature optional")
    value = Value(
        _get(data, "name", str, ""), _type(data.get("type")), _get(data, "binds", str, "") or None, **_extras(data)
    )
    value.signature, value.optional = _get(data, "signature", str, ""), _get(data, "optional", bool, False)
    return value


def _type(data: Any) -> ValueType | None:
    if data is None:
        return None
    _known(data, "kind dtype shape element traits")
    shape = None
    if "shape" in data:
        shape = tuple(
            d if d is None or type(d) is str else _checked(d, int, "a size") for d in _get(data, "shape", list)
        )
    kind = _get(data, "kind", str, "tensor")
    _checked(kind if kind in _KINDS else None, str, "a kind of type")
    dtype = _get(data, "dtype", str) if "dtype" in data else None
    return ValueType(dtype, shape, kind, _type(data.get("element")), tuple(_map(data, "traits", str).items()))


def _attribute(data: Any) -> Attribute:
    _known(data, "name kind value category")
    kind_name, category = _get(data, "kind", str), _get(data, "category", str, "attribute")
    _checked(category if category in _CATEGORIES else None, str, "a category")
    _checked(kind_name if kind_name in list(AttributeKind) else None, str, "a kind of attribute")
    attribute = Attribute(_get(data, "name", str, ""), AttributeKind(kind_name), None, **_extras(data))
    if category == RESTATED:
        attribute.is_restated = True
    else:
        attribute.category = Category(category)
    if data.get("value") is not None and attribute.kind.is_list:
        attribute.value = [_item(attribute.kind.item, item) for item in _get(data, "value", list)]
    elif data.get("value") is not None:
        attribute.value = _item(attribute.kind, data["value"])
    return attribute


def _item(kind: AttributeKind, value: Any) -> Any:
    if kind in _SCALARS:
        return _checked(value, _SCALARS[kind], "an attribute's value")
    if kind in (AttributeKind.FLOAT, AttributeKind.DOUBLE):
        layout = "<f" if kind == AttributeKind.FLOAT else "<d"
        try:
            if isinstance(value, dict):
                return struct.unpack("<d", bytes.fromhex(_get(value, "hex", str)))[0]
            return struct.unpack(layout, struct.pack(layout, value))[0]
        except (struct.error, ValueError, OverflowError):
            return _checked(None, float, "an attribute's value")
    if kind == AttributeKind.STRING:
        return encode(_checked(value, str, "an attribute's value"))
    readers = {
        AttributeKind.TENSOR: _tensor,
        AttributeKind.GRAPH: _graph,
        AttributeKind.TYPE: _type,
        AttributeKind.FUNCTION: _plain,
        AttributeKind.PLAIN: _plain,
    }
    return readers[kind](value)


def _tensor(data: Any) -> Tensor:
    _known(data, "name dtype shape values hex digest unread sparse held_by coded_bytes shared")
    name, dtype = _get(data, "name", str, ""), _get(data, "dtype", str)
    tensor = Tensor(name, dtype, decoding.checked_shape(_list(data, "shape", int), name), None, **_extras(data))
    tensor.sparse, tensor.held_by = _get(data, "sparse", bool, False), _get(data, "held_by", str, "")
    tensor.is_shared = _get(data, "shared", bool, False)
    try:
        if "values" in data and dtype == "string":
            tensor.data = tensor_of(name, dtype, (), [encode(each) for each in _list(data, "values", str)]).data
        elif "values" in data:
            _checked(dtypes.facts(dtype).struct_code or None, str, "the dtype of listed values")
            tensor.data = tensor_of(name, dtype, (), _get(data, "values", list)).data
        elif "hex" in data:
            tensor.data = MemoryBlob(bytes.fromhex(_get(data, "hex", str)))
    except (struct.error, ValueError, OverflowError):
        raise Malformed(f"in this snapshot, the values of {name!r} are not {dtype}; write it again") from None
    if "unread" in data:
        tensor.data = Missing(f"it could not be read when the snapshot was written: {_get(data, 'unread', str)}")
    elif "digest" in data and tensor.data is None:
        tensor.data, tensor.known_digest = (
            OnlyDigest("a snapshot"),
            _get(data, "digest", str),
        )
    elif "digest" in data and tensor.digest() != data["digest"]:
        raise Malformed(f"in this snapshot, the values of {name!r} do not match their digest; write it again")
    if "coded_bytes" in data and isinstance(tensor.data, Missing):
        tensor.coding = Coding(
            codings.undecodable(tensor.shape, tensor.data.reason).decode, _get(data, "coded_bytes", int)
        )
    return tensor
