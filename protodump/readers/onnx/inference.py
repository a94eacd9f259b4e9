"""Inner shapes, from onnx's own inference.

onnx infers in file order, so it is given a fresh model: sorted, and without large tensors. That works
for a snapshot too. It runs in a child process, since malformed graphs can crash it.
"""

from collections.abc import Callable, Iterator
from typing import Any

from protodump.analysis.graph.flow import Flow, Vertex
from protodump.analysis.graph.ops import InferredTypes
from protodump.base.errors import Unreadable
from protodump.base.guards import Failure
from protodump.base.isolation import Isolated
from protodump.model import dtypes
from protodump.model.graph import Attribute, AttributeKind, Model, Value
from protodump.model.tensor import SMALL_COUNT, Tensor
from protodump.model.text import escape
from protodump.model.types import ValueType
from protodump.readers.onnx import library, opsets
from protodump.readers.onnx.graphs import ATTRIBUTE_TYPES
from protodump.readers.onnx.types import read_type, write_type

_FIELDS = {kind: (number, field) for number, (field, kind) in ATTRIBUTE_TYPES.items() if number <= 8}
_EXTERNAL = 1
_FEW_NODES = 300
_NEWEST_FIXED_OPSET = 21  # for a lone graph, which names none


def start(model: Model, flows: list[Flow], standard: int | None) -> Callable[[], InferredTypes | Failure]:
    """`standard` replaces the version of the standard ops."""
    library.native()
    graphs = [flow.graph for flow in flows[0].walk()]
    work = Isolated(
        _infer, lambda: (fresh_model(model, flows, standard),), is_brief=len(flows[0].vertices) < _FEW_NODES
    )

    def wait() -> InferredTypes | Failure:
        found = work.result()
        return found if isinstance(found, Failure) else dict(zip(graphs, found, strict=False))

    return wait


def fresh_model(model: Model, flows: list[Flow], standard: int | None) -> bytes:
    schema = library.schema()
    message = schema.ModelProto(ir_version=schema.IR_VERSION)
    # One node of a domain that is not imported would stop inference for all the others.
    used = {opsets.canonical(node.domain): 1 for node in model.nodes()} | {"": _NEWEST_FIXED_OPSET}
    _write_opsets(used | opsets.imports(model, None, standard), message)
    _write_graph(flows[0], message.graph)
    for flow in flows[1:]:
        _write_function(flow, function := message.functions.add())
        _write_opsets(used | opsets.imports(model, flow.function, standard), function)
    content: bytes = message.SerializeToString()
    return content


def _infer(content: bytes) -> list[dict[str, ValueType]]:
    inferred = library.native().shape_inference.infer_shapes(content, False, False, True)
    return list(_read_types(library.schema().ModelProto.FromString(inferred).graph, {}))


def _read_types(graph: Any, seen: dict[bytes, ValueType | None]) -> Iterator[dict[str, ValueType]]:
    """In the order of Flow.walk."""
    types = {}
    for value in (*graph.input, *graph.output, *graph.value_info):
        stored = value.type.SerializeToString()
        if stored not in seen:
            seen[stored] = read_type(value.type)
        if (found := seen[stored]) is not None:
            types[value.name] = found
    yield types
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _read_types(attribute.g, seen)


def _write_opsets(versions: dict[str, int], message: Any) -> None:
    for domain, version in versions.items():
        message.opset_import.add(domain=escape(domain), version=version)


def _write_graph(flow: Flow, message: Any) -> None:
    stored = {constant.value_name for constant in flow.constants}
    for constant in flow.constants:
        _write_tensor(constant.tensor, message.initializer.add(name=constant.value_name))
    graph = flow.graph
    for values, field in ((graph.inputs, message.input), (graph.annotations, message.value_info)):
        for value in values:
            if value.name not in stored:
                _write_value(value, field.add())
    for value in graph.outputs:
        _write_value(value, message.output.add())
    _write_nodes(flow, message)


def _write_function(flow: Flow, message: Any) -> None:
    function = flow.function
    assert function is not None
    message.name = function.body.name
    message.domain, _, rest = function.key.partition("::")
    message.overload = rest.removeprefix(function.body.name).removeprefix(":")
    message.input.extend(value.name for value in function.body.inputs)
    message.output.extend(value.name for value in function.body.outputs)
    for attribute in function.attributes:
        if attribute.kind in _FIELDS:
            _write_attribute(attribute, message.attribute_proto)
        else:
            message.attribute.append(attribute.name)
    for constant in flow.constants:
        node = message.node.add(op_type="Constant", output=[constant.value_name])
        _write_attribute(Attribute("value", AttributeKind.TENSOR, constant.tensor), node.attribute)
    _write_nodes(flow, message)


def _write_value(value: Value, message: Any) -> None:
    message.name = value.name
    if value.type is not None:
        write_type(value.type, message.type)


def _write_nodes(flow: Flow, message: Any) -> None:
    for vertex in flow.vertices:
        if vertex.node is not None:
            _write_node(vertex, message.node)


def _write_node(vertex: Vertex, nodes: Any) -> None:
    node = vertex.node
    assert node is not None
    message = nodes.add(
        op_type=escape(node.op), domain=escape(opsets.canonical(node.domain)), input=node.inputs, output=node.outputs
    )
    if node.calls:
        message.overload = node.calls.removeprefix(f"{node.domain}::{node.op}").removeprefix(":")
    for attribute in node.attributes:
        if attribute.kind != AttributeKind.GRAPH:
            _write_attribute(attribute, message.attribute)
    for inner in vertex.subflows:
        _write_graph(inner, message.attribute.add(name=inner.label, type=_FIELDS[AttributeKind.GRAPH][0]).g)
        message.attribute[-1].g.SetInParent()


def _write_attribute(attribute: Attribute, attributes: Any) -> None:
    if attribute.kind == AttributeKind.REFERENCE:
        attributes.add(name=attribute.name, ref_attr_name=attribute.value)
    elif attribute.kind == AttributeKind.TYPE and attribute.value is not None:
        write_type(attribute.value, attributes.add(name=attribute.name, type=13).tp)
    elif attribute.kind in _FIELDS:
        number, field = _FIELDS[attribute.kind]
        if attribute.kind == AttributeKind.TENSOR and attribute.value is not None:
            _write_tensor(attribute.value, attributes.add(name=attribute.name, type=number).t)
        else:
            attributes.add(name=attribute.name, type=number, **{field: attribute.value})


def _write_tensor(tensor: Tensor, message: Any) -> None:
    message.data_type = dtypes.to_number(tensor.dtype)
    message.dims.extend(tensor.shape)
    try:
        if tensor.count <= SMALL_COUNT and dtypes.facts(tensor.dtype).bits >= 8 and tensor.is_numeric():
            assert tensor.data is not None
            message.raw_data = tensor.data.whole()
            return
    except Unreadable:
        pass
    # Inference takes external data as a value that it does not know.
    message.data_location = _EXTERNAL
