"""Read a snapshot, the JSON that `dump --style json` writes."""

import struct
from typing import Any

from protodump.base.errors import Malformed
from protodump.model import dtypes
from protodump.model.blob import MemoryBlob, Missing, OnlyDigest
from protodump.model.categories import Category
from protodump.model.folder_files import FileSort, FolderFile
from protodump.model.graph import Attribute, AttributeKind, Function, Graph, Model, Node, Value
from protodump.model.remainder import Bag, Ref
from protodump.model.snapshot_format import RESTATED, VERSION, VERSION_KEY
from protodump.model.tensor import Coding, Tensor, tensor_of
from protodump.model.text import encode
from protodump.model.types import ValueType
from protodump.readers import codings, decoding, registry
from protodump.readers.protobuf import text_forms
from protodump.readers.request import Encoding, Request
from protodump.readers.snapshot.fields import Json, checked, field_of, list_of, map_of, only_known
from protodump.readers.snapshot.tokenizers import read_tokenizers

_CATEGORIES = (Category.ATTRIBUTE, Category.SHAPE, Category.VERSION, Category.METADATA, RESTATED)
_KINDS = ("tensor", "sparse", "sequence", "optional", "map", "opaque")
_SCALARS: dict[str, type] = {
    AttributeKind.INT: int,
    AttributeKind.BOOL: bool,
    AttributeKind.SYMBOL: str,
    AttributeKind.REFERENCE: str,
}


def read(request: Request) -> Model:
    if request.form != Encoding.JSON:
        raise Malformed("a snapshot is JSON, and this is not")
    data = checked(text_forms.load_json(request.text), dict, "the file")
    version = field_of(data, VERSION_KEY, int)
    if version != VERSION:
        raise Malformed(f"it is a snapshot of version {version}, and this release reads {VERSION}; upgrade protodump")
    only_known(
        data,
        f"{VERSION_KEY} format framework reading graph functions variables opsets versions op_defaults unread"
        " files tokenizers",
    )
    framework = field_of(data, "framework", str)
    dialect = registry.dialect_named(framework)
    if dialect is None:
        raise Malformed(f"its framework, {framework!r}, is unknown; upgrade protodump")
    model = Model("snapshot", dialect, snapshot_of=field_of(data, "format", str), **_extras(data))
    model.graph = _graph(data["graph"]) if "graph" in data else None
    model.functions = [_function(each) for each in list_of(data, "functions", dict)]
    model.variables = [_tensor(each) for each in list_of(data, "variables", dict)]
    model.opsets, model.reading = _opsets(data), field_of(data, "reading", int, 1)
    model.versions, model.unread = map_of(data, "versions", int), map_of(data, "unread", str)
    model.op_defaults = {op: [*map(_attribute, each)] for op, each in map_of(data, "op_defaults", list).items()}
    if "files" in data:
        model.files = dict(map(_file, list_of(data, "files", dict)))
        model.tokenizers = read_tokenizers(list_of(data, "tokenizers", dict))
    return model


def _file(data: Json) -> tuple[str, FolderFile]:
    only_known(data, "path sort content damage")
    sort = field_of(data, "sort", str)
    checked(sort if sort in list(FileSort) else None, str, "a sort of file")
    content = None if sort == FileSort.DATA else _tensor(data.get("content"))
    return field_of(data, "path", str), FolderFile(FileSort(sort), content, field_of(data, "damage", str, ""))


def _extras(data: Json) -> dict[str, Any]:
    return {
        key: {name: _plain(item) for name, item in field_of(data, key, dict, {}).items()}
        for key in ("remainder", "notes")
    }


def _opsets(data: Json) -> list[tuple[str, int]]:
    return [(field_of(each, "domain", str), field_of(each, "version", int)) for each in list_of(data, "opsets", dict)]


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if not isinstance(value, dict):
        return value
    tag = next(iter(value)) if len(value) == 1 else ""
    if tag in ("$value", "$function"):
        return Ref(tag[1:], field_of(value, tag, str))
    if tag == "$bag":
        return Bag(_plain(field_of(value, tag, list)))
    if tag == "$tensor":
        return _tensor(value[tag])
    return {key: _plain(item) for key, item in (field_of(value, tag, dict) if tag == "$map" else value).items()}


def _function(data: Json) -> Function:
    only_known(data, "key body attributes opsets")
    attributes = [_attribute(each) for each in list_of(data, "attributes", dict)]
    return Function(field_of(data, "key", str), _graph(data.get("body")), attributes, _opsets(data))


def _graph(data: Any) -> Graph:
    only_known(data, "name nodes inputs outputs annotations initializers")
    inputs, outputs, annotations = (
        [_value(v) for v in list_of(data, key, dict)] for key in ("inputs", "outputs", "annotations")
    )
    nodes, initializers = (map(_node, list_of(data, "nodes", dict)), map(_tensor, list_of(data, "initializers", dict)))
    return Graph(
        field_of(data, "name", str, ""), [*nodes], inputs, outputs, annotations, [*initializers], **_extras(data)
    )


def _node(data: Json) -> Node:
    only_known(data, "name op domain inputs outputs attributes controls aliases constant calls")
    node = Node(
        field_of(data, "name", str, ""),
        field_of(data, "op", str, ""),
        list_of(data, "inputs", str),
        list_of(data, "outputs", str),
        **_extras(data),
    )
    node.attributes = [_attribute(each) for each in list_of(data, "attributes", dict)]
    node.domain, node.controls = field_of(data, "domain", str, ""), list_of(data, "controls", str)
    node.calls = field_of(data, "calls", str, "") or None
    for name, port in field_of(data, "aliases", dict, {}).items():
        node.aliases[name] = port if type(port) is int and port >= 0 else checked(port, str, "a port")
    if "constant" in data:
        checked(node.outputs[0] if node.outputs else None, str, "a constant's output")
        node.constant = _tensor(data["constant"])
        node.attributes.append(Attribute("value", AttributeKind.TENSOR, node.constant, is_restated=True))
    return node


def _value(data: Json) -> Value:
    only_known(data, "name type binds signature optional")
    value = Value(
        field_of(data, "name", str, ""),
        _type(data.get("type")),
        field_of(data, "binds", str, "") or None,
        **_extras(data),
    )
    value.signature, value.optional = field_of(data, "signature", str, ""), field_of(data, "optional", bool, False)
    return value


def _type(data: Any) -> ValueType | None:
    if data is None:
        return None
    only_known(data, "kind dtype shape element traits")
    shape = None
    if "shape" in data:
        shape = tuple(
            d if d is None or type(d) is str else checked(d, int, "a size") for d in field_of(data, "shape", list)
        )
    kind = field_of(data, "kind", str, "tensor")
    checked(kind if kind in _KINDS else None, str, "a kind of type")
    dtype = field_of(data, "dtype", str) if "dtype" in data else None
    return ValueType(dtype, shape, kind, _type(data.get("element")), tuple(map_of(data, "traits", str).items()))


def _attribute(data: Any) -> Attribute:
    only_known(data, "name kind value category")
    kind_name, category = field_of(data, "kind", str), field_of(data, "category", str, "attribute")
    checked(category if category in _CATEGORIES else None, str, "a category")
    checked(kind_name if kind_name in list(AttributeKind) else None, str, "a kind of attribute")
    attribute = Attribute(field_of(data, "name", str, ""), AttributeKind(kind_name), None, **_extras(data))
    if category == RESTATED:
        attribute.is_restated = True
    else:
        attribute.category = Category(category)
    if data.get("value") is not None and attribute.kind.is_list:
        attribute.value = [_item(attribute.kind.item, item) for item in field_of(data, "value", list)]
    elif data.get("value") is not None:
        attribute.value = _item(attribute.kind, data["value"])
    return attribute


def _item(kind: AttributeKind, value: Any) -> Any:
    if kind in _SCALARS:
        return checked(value, _SCALARS[kind], "an attribute's value")
    if kind in (AttributeKind.FLOAT, AttributeKind.DOUBLE):
        layout = "<f" if kind == AttributeKind.FLOAT else "<d"
        try:
            if isinstance(value, dict):
                return struct.unpack("<d", bytes.fromhex(field_of(value, "hex", str)))[0]
            return struct.unpack(layout, struct.pack(layout, value))[0]
        except (struct.error, ValueError, OverflowError):
            return checked(None, float, "an attribute's value")
    if kind == AttributeKind.STRING:
        return encode(checked(value, str, "an attribute's value"))
    readers = {
        AttributeKind.TENSOR: _tensor,
        AttributeKind.GRAPH: _graph,
        AttributeKind.TYPE: _type,
        AttributeKind.FUNCTION: _plain,
        AttributeKind.PLAIN: _plain,
    }
    return readers[kind](value)


def _tensor(data: Any) -> Tensor:
    only_known(data, "name dtype shape values hex digest unread sparse held_by coded_bytes shared parts")
    name, dtype = field_of(data, "name", str, ""), field_of(data, "dtype", str)
    tensor = Tensor(name, dtype, decoding.checked_shape(list_of(data, "shape", int), name), None, **_extras(data))
    tensor.sparse, tensor.held_by = field_of(data, "sparse", bool, False), field_of(data, "held_by", str, "")
    tensor.is_shared = field_of(data, "shared", bool, False)
    tensor.parts = tuple(map(_tensor, list_of(data, "parts", dict)))
    try:
        if "values" in data and dtype == "string":
            tensor.data = tensor_of(name, dtype, (), [encode(each) for each in list_of(data, "values", str)]).data
        elif "values" in data:
            checked(dtypes.facts(dtype).struct_code or None, str, "the dtype of listed values")
            tensor.data = tensor_of(name, dtype, (), field_of(data, "values", list)).data
        elif "hex" in data:
            tensor.data = MemoryBlob(bytes.fromhex(field_of(data, "hex", str)))
    except (struct.error, ValueError, OverflowError):
        raise Malformed(f"in this snapshot, the values of {name!r} are not {dtype}; write it again") from None
    if "unread" in data:
        tensor.data = Missing(f"it could not be read when the snapshot was written: {field_of(data, 'unread', str)}")
    elif "digest" in data and tensor.data is None:
        tensor.data, tensor.known_digest = (
            OnlyDigest("a snapshot"),
            field_of(data, "digest", str),
        )
    elif "digest" in data and tensor.digest() != data["digest"]:
        raise Malformed(f"in this snapshot, the values of {name!r} do not match their digest; write it again")
    if "coded_bytes" in data and isinstance(tensor.data, Missing):
        tensor.coding = Coding(
            codings.undecodable(tensor.shape, tensor.data.reason).decode, field_of(data, "coded_bytes", int)
        )
    return tensor
