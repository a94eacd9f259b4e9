"""Any model's graph as a TensorBoard event file: a NodeDef for each node, scoped by its name."""

import os
import re
import time
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.graph_pb2 import GraphDef

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.flow import Constant, Edge, Flow, Vertex
from protodump.analysis.graph.ops import types_or_none
from protodump.base.errors import ProtodumpError
from protodump.base.naming import Namer
from protodump.base.saving import save
from protodump.model import dtypes
from protodump.model.graph import Attribute, AttributeKind, Model
from protodump.model.tensor import Tensor
from protodump.model.text import attribute_text, escape, small_values, tensor_text
from protodump.model.types import ValueType
from protodump.readers.tensorflow.records import frame
from protodump.readers.tensorflow.tensors import DTYPE_NAMES

_FIELDS = {
    AttributeKind.FLOAT: "f",
    AttributeKind.DOUBLE: "f",
    AttributeKind.INT: "i",
    AttributeKind.BOOL: "b",
    AttributeKind.STRING: "s",
}
# After 21, an empty shape means a scalar.
_PRODUCER = 22


def write_event_file(model: Model, folder: str) -> str:
    now = time.time()
    graph = _Writer(model).graph
    events = (
        Event(wall_time=now, file_version="brain.Event:2"),
        Event(wall_time=now, graph_def=graph.SerializeToString()),
    )
    try:
        os.makedirs(folder, exist_ok=True)
    except OSError as error:
        raise ProtodumpError(
            f"{folder} cannot be made a folder: {(error.strerror or '').lower()}; choose another"
        ) from None
    path = os.path.join(folder, f"events.out.tfevents.{int(now)}.protodump.{time.time_ns() % 10**9:09d}")
    save(path, [frame(event.SerializeToString()) for event in events])
    return path


class _Writer:
    def __init__(self, model: Model) -> None:
        self.graph = GraphDef()
        self.graph.versions.producer = _PRODUCER
        analysis = Analysis(model)
        inferred = types_or_none(analysis.ops.start_inference(analysis.flows)())
        flows = analysis.all_flows
        self._names: dict[Vertex | Constant, str] = {}
        self._namer = Namer()
        for flow in flows:
            self._name_all(flow)
        for tensor in model.variables:
            if tensor.held_by not in analysis.main.definitions:
                self._write_constant(self._unique("", tensor.name or "tensor"), tensor)
        for flow in flows:
            types = inferred.get(flow.graph, {}) | flow.declared_types()
            for constant in flow.constants:
                self._write_constant(
                    self._names[constant], constant.tensor, constant.node.op if constant.node else "Const"
                )
            for vertex in flow.vertices:
                if vertex in self._names:
                    self._write_vertex(vertex, types)

    def _unique(self, scope: str, name: str) -> str:
        """In an input, a colon would start a port and a caret a control edge."""
        name = scope + ("/".join(filter(None, re.sub(r"[:^]+", "_", escape(name)).split("/"))) or "node")
        return self._namer.unique(name)

    def _name_all(self, flow: Flow) -> None:
        scope = ""
        if not flow.is_main:
            scope = (
                self._unique(
                    f"{self._names[flow.holder]}/" if flow.holder else "functions/",
                    flow.label.removeprefix("function:"),
                )
                + "/"
            )
        for vertex in flow.vertices:
            if vertex.node or vertex.outputs:
                self._names[vertex] = self._unique(scope, vertex.name or vertex.op)
        for constant in flow.constants:
            name = constant.node.name if constant.node and constant.node.name else constant.name
            user = self._names.get(constant.uses[0][0], "") if constant.uses else ""
            # A weight with no scope of its own goes beside the node that uses it.
            own_scope = user[: user.rfind("/") + 1] if "/" not in name and not constant.node else ""
            self._names[constant] = self._unique(own_scope or scope, name)

    def _write_constant(self, name: str, tensor: Tensor, op: str = "Const") -> None:
        message = self.graph.node.add(name=name, op=escape(op))
        _write_type(message, [tensor.type], "dtype")
        is_plain = tensor.dtype in DTYPE_NAMES and dtypes.facts(tensor.dtype).struct_code and tensor.count
        if is_plain and tensor.data is not None and small_values(tensor) is not None:
            stored = message.attr["value"].tensor
            stored.dtype, stored.tensor_content = DTYPE_NAMES.index(tensor.dtype), tensor.data.whole()
            _write_shape(stored.tensor_shape, tensor.type)
        else:
            # A tensor without its values would read as zeros.
            message.attr["value"].s = tensor_text(tensor).encode()

    def _write_vertex(self, vertex: Vertex, types: dict[str, ValueType]) -> None:
        node = vertex.node
        message = self.graph.node.add(name=self._names[vertex], op=escape(node.op) if node else "Placeholder")
        for operand in vertex.inputs:
            if isinstance(operand, Edge):
                port = operand.port if isinstance(operand.port, int) else 0
                message.input.append(self._names[operand.source] + (f":{port}" if port else ""))
            elif operand is not None:
                message.input.append(self._names[operand])
        results = [each for inner in vertex.subflows for port in inner.outputs for each in port.sources()]
        message.input.extend(f"^{self._names[source]}" for source in (*vertex.controls, *results))
        if node:
            for attribute in node.attributes:
                if not attribute.is_restated and not attribute.graphs():
                    _write_attribute(message.attr[escape(attribute.name)], attribute)
        outputs = [types.get(name, ValueType()) for name in vertex.outputs]
        _write_type(message, outputs, "" if node and node.op != "Placeholder" else "dtype")
        if message.op == "Placeholder" and outputs:
            _write_shape(message.attr["shape"].shape, outputs[0])


def _write_type(message: Any, outputs: list[ValueType], dtype_key: str) -> None:
    for output in outputs:
        _write_shape(message.attr["_output_shapes"].list.shape.add(), output)
    if dtype_key and outputs and outputs[0].dtype in DTYPE_NAMES:
        message.attr[dtype_key].type = DTYPE_NAMES.index(outputs[0].dtype)


def _write_shape(message: Any, value_type: ValueType) -> None:
    message.unknown_rank = value_type.shape is None
    for dim in value_type.shape or ():
        message.dim.add(size=dim if isinstance(dim, int) else -1, name=escape(dim) if isinstance(dim, str) else "")


def _write_attribute(message: Any, attribute: Attribute) -> None:
    field = _FIELDS.get(attribute.kind.item)
    if attribute.kind == AttributeKind.SYMBOL and attribute.value in DTYPE_NAMES:
        message.type = DTYPE_NAMES.index(attribute.value)
    elif field is None or attribute.value is None:
        message.s = attribute_text(attribute).encode()
    elif isinstance(attribute.value, list):
        getattr(message.list, field).extend(attribute.value)
    else:
        setattr(message, field, attribute.value)
