"""A subgraph's operators as nodes."""

from collections.abc import Callable
from typing import Any, NamedTuple

from protodump.base.naming import Namer
from protodump.model.categories import Category
from protodump.model.graph import Attribute, AttributeKind, Graph, Model, Node
from protodump.model.remainder import Remainder
from protodump.readers import state_order
from protodump.readers.tflite import names, options, schema
from protodump.readers.tflite.buffers import entry, inside_or_behind
from protodump.readers.tflite.formats import OP_VERSION, SCALE, ZERO_POINT
from protodump.readers.tflite.tables import Flatbuffer, Table
from protodump.readers.tflite.tensors import Scaling, SubgraphTensor

_OMITTED = -1
_DEBUG = "debug_metadata_index"


class OpCode(NamedTuple):
    op: str
    domain: str
    version: int
    remainder: Remainder


def op_code(table: Table) -> OpCode:
    number = max(table.take("builtin_code", 0), table.take("deprecated_builtin_code", 0))
    op, version = schema.enum("BuiltinOperator").get(number, f"BUILTIN_{number}"), table.take("version", 1)
    if op == "CUSTOM":
        return OpCode(table.take("custom_code", ""), "custom", version, table.rest("operator_code."))
    return OpCode(op, "", version, table.rest("operator_code."))


class Subgraph:
    def __init__(self, table: Table, tensors: list[SubgraphTensor]) -> None:
        self._table, self.tensors = table, tensors
        self.name: str = table.take("name", "")
        self.inputs, self.outputs = ([self.tensor(at) for at in table.take_list(key)] for key in ("inputs", "outputs"))

    def tensor(self, index: int) -> SubgraphTensor:
        return entry(self.tensors, index, "tensor")

    def listed(self, table: Table, field: str) -> list[SubgraphTensor | None]:
        return [None if at == _OMITTED else self.tensor(at) for at in table.take_list(field)]

    def add_to(self, graph: Graph, nodes: "NodeReader", namer: Namer, prefix: str = "") -> None:
        """All but its inputs and outputs. `prefix` sets its own fields apart from those of others in the graph."""
        steps = nodes.read(self._table.take_list("operators"), self, namer)
        graph.nodes += [node for node, _, _ in steps]
        state_order.keep_in_order(_touches(steps))
        written = {each for _, _, outputs in steps for each in outputs}
        used = {*self.inputs, *self.outputs, *(each for _, inputs, _ in steps for each in inputs)}
        constants = {each: each.finished(self.tensors) for each in self.tensors if each.constant}
        scales = {each for _, taken in constants.values() for each in taken if not (each.remainder or each.scaling)}
        graph.initializers += [tensor for each, (tensor, _) in constants.items() if each in used or each not in scales]
        # A node states the scales of what it writes, and a port those of what it is fed.
        flowing = (each for each in self.tensors if not each.constant and each not in self.inputs)
        graph.annotations += [each.value(with_scaling=each not in written) for each in flowing]
        if (debug := self._table.take(_DEBUG)) is not None:
            graph.notes[prefix + _DEBUG] = debug
        graph.remainder |= self._table.rest(prefix)
        _note_early_reads(steps, written)


Operation = tuple[
    Node, list[SubgraphTensor], list[SubgraphTensor]
]  # with the tensors that it reads, and those that it writes


class NodeReader:
    def __init__(self, file: Flatbuffer, codes: list[OpCode], model: Model, mention: Callable[[int], Any]) -> None:
        self._file, self._codes, self._model, self._mention = file, codes, model, mention

    def read(self, tables: list[Table], subgraph: Subgraph, namer: Namer) -> list[Operation]:
        codes = [entry(self._codes, each.take("opcode_index", 0), "operator code") for each in tables]
        operators = [
            (code.op, subgraph.listed(table, "inputs"), subgraph.listed(table, "outputs"))
            for code, table in zip(codes, tables, strict=True)
        ]
        node_names, steps = names.name_all(operators, subgraph.tensors, namer), []
        for table, code, name, (_, inputs, outputs) in zip(tables, codes, node_names, operators, strict=True):
            node = Node(name, code.op, _names(inputs), _names(outputs), domain=code.domain)
            self._add_options(node, table, code)
            for port, output in enumerate(outputs):
                if output and output.scaling:
                    node.attributes += _scaling(output.scaling, port)
            if (debug := table.take(_DEBUG)) is not None:
                node.notes[_DEBUG] = debug
            types = [
                each and str(each.value(with_scaling=True).type) for each in subgraph.listed(table, "intermediates")
            ]
            node.remainder = table.rest() | code.remainder | ({"intermediates": types} if types else {})
            steps.append((node, [*filter(None, inputs)], [*filter(None, outputs)]))
        return steps

    def _add_options(self, node: Node, table: Table, code: OpCode) -> None:
        defaults = self._model.op_defaults.setdefault(node.op, [_version(1)])
        for key in ("builtin_options", "builtin_options2"):
            kind = table.take(f"{key}_type")
            if own := table.take(key):
                known = {each.name for each in defaults}
                defaults += [each for each in options.zeros_of(own.kind) if each.name not in known]
                node.attributes += options.attributes_of(own, self._mention)
                kind = own.kind
            if kind:
                node.notes[key] = kind
        large = "large_custom_options"
        if custom := inside_or_behind(self._file, table, "custom_options", f"{large}_offset", f"{large}_size"):
            node.attributes += options.opaque_attributes("custom_options", custom)
        if code.version != 1:
            node.attributes.append(_version(code.version))


def _version(number: int) -> Attribute:
    return Attribute(OP_VERSION, AttributeKind.INT, number, Category.VERSION)


def _names(tensors: list[SubgraphTensor | None]) -> list[str]:
    return [each.name if each else "" for each in tensors]


def _scaling(scaling: Scaling, port: int) -> list[Attribute]:
    found, place = [], f"[{port}]" if port else ""
    lists = (SCALE, AttributeKind.FLOAT, scaling.scale), (ZERO_POINT, AttributeKind.INT, scaling.zero_point)
    for name, kind, numbers in lists:
        if numbers and numbers.length == 1:
            found.append(Attribute(name + place, kind, numbers.listed()[0]))
        else:
            found.append(Attribute(name + place, kind.as_list, numbers.listed() if numbers else []))
    return found + ([Attribute(f"quantized_dimension{place}", AttributeKind.INT, scaling.axis)] if scaling.axis else [])


def _touches(steps: list[Operation]) -> list[tuple[Node, str]]:
    """Each node that uses a resource, or a tensor that is a variable."""
    found, resources = [], dict[SubgraphTensor, str]()
    for node, inputs, outputs in steps:
        # Several handles may stand for one resource.
        key = repr([(each.name, each.value) for each in node.attributes if each.name in ("shared_name", "table_id")])
        resources |= {each: key for each in outputs if each.dtype == "resource"}
        states = {resources.get(each, each.name) for each in inputs if each.dtype == "resource" or each.is_variable}
        if node.callees() or len(states) > 1:
            found.append((node, state_order.ANY_STATE))
        elif states:
            found.append((node, states.pop()))
    return found


def _note_early_reads(steps: list[Operation], written: set[SubgraphTensor]) -> None:
    """Operators run in the order of the file, whether or not that is the order of their edges."""
    pending = set(written)
    for node, inputs, outputs in steps:
        if not pending.isdisjoint(inputs):
            node.remainder["runs before its input is written"] = True
        pending.difference_update(outputs)
