"""Whether a graph could be loaded: every input is made somewhere, and every standard op exists."""

from collections import Counter
from collections.abc import Iterator

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.flow import Vertex
from protodump.analysis.graph.ops import OpFault
from protodump.analysis.rules.findings import Finding, Rule, Unchecked, at_node


def dangling_inputs(side: Analysis) -> Iterator[Finding]:
    # A traced graph mentions values that it leaves out.
    if not side.dialect.named_free_values:
        return
    for free in side.all_vertices():
        if free.kind != "free":
            continue
        for user in dict.fromkeys(user for user, _ in free.uses if user.kind != "input"):
            if user.node:
                yield at_node(side, user, Rule.CONNECTED, "reads a value that nothing makes", free.name)
            elif not side.ops.is_made_by_runtime(user):
                yield at_node(side, user, Rule.CONNECTED, "is an output that nothing makes")
    # A pipeline's stage has the outputs of the graph that it holds, so one that is not made there leads back to it.
    for flow in side.all_flows:
        for output in flow.outputs:
            if flow.holder in output.sources() and not side.ops.is_made_by_runtime(output):
                yield at_node(side, output, Rule.CONNECTED, "is an output that nothing makes")


def bad_wiring(side: Analysis) -> Iterator[Finding]:
    for vertex in op_nodes(side):
        for name in side.ops.missing_inputs(vertex):
            yield at_node(side, vertex, Rule.CONNECTED, "lacks an input that its op needs", name)
    if not side.dialect.single_assignment:
        return
    for flow in side.all_flows:
        makers = Counter(name for node in flow.graph.nodes for name in node.outputs if name) if flow.redefines else {}
        for vertex in flow.vertices:
            if not vertex.node:
                continue
            if any(source.flow is flow and source.index >= vertex.index for source in vertex.sources()):
                yield at_node(side, vertex, Rule.CONNECTED, "is part of a cycle")
            for name in vertex.outputs:
                if makers.get(name, 0) > 1:
                    yield at_node(side, vertex, Rule.CONNECTED, "makes a value that another node makes too", name)


def op_nodes(side: Analysis) -> list[Vertex]:
    """Those that a runtime needs a kernel for. A call of the model's own function is judged by that function's body."""
    vertices = side.all_vertices()
    return [each for each in vertices if each.node and each.node.calls not in side.functions]


def unknown_ops(side: Analysis) -> Iterator[Finding | Unchecked]:
    faults: dict[object, OpFault | None] = {}
    for vertex in op_nodes(side):
        key = vertex.op, vertex.flow.function
        if key not in faults:
            faults[key] = side.ops.fault(vertex)
        if fault := faults[key]:
            yield (
                at_node(side, vertex, Rule.KNOWN_OPS, fault.text) if fault.is_sure else Unchecked(vertex.op, fault.text)
            )
