"""What the run shows of each edit that is in no cause: how well the values after it agree, or that it shows nothing."""

from collections.abc import Container, Iterable, Mapping

from protodump.analysis.graph.flow import Edge, Vertex
from protodump.compare.changes.run_results import Cause, Tried
from protodump.compare.diff import Diff
from protodump.run.edits import edits_of, in_main_graph, vertices_of
from protodump.run.measuring import may_barely_vary
from protodump.run.side_run import SideRun
from protodump.run.value_pairing import ValuePair


def errors_by_node(
    sides: tuple[SideRun, SideRun], pairs: Mapping[str, ValuePair], judges: Container[str], most: float
) -> dict[Vertex, float]:
    """For the nodes of both sides that have a say in a pair which agrees: one whose error is at most `most`."""
    old, new = sides
    telling = {
        name: pair
        for name, pair in pairs.items()
        if pair.error.size <= most and (name in judges or (pair.is_sure and not may_barely_vary(old.values[pair.old])))
    }
    errors = _next_errors(new, {name: pair.error.size for name, pair in telling.items()})
    return errors | _next_errors(old, {twin: pair.error.size for pair in telling.values() for twin in pair.twins})


def tried_edits(
    diff: Diff,
    sides: tuple[SideRun, SideRun],
    errors: Mapping[Vertex, float],
    causes: list[Cause],
    hidden: Container[Vertex],
) -> list[Tried]:
    """Those of which something can be said. `hidden` nodes have a say only in outputs that barely vary."""
    accused = {vertex for cause in causes for vertex in (*cause.old, *cause.new)}
    found = []
    for edit in edits_of(diff):
        if edit.minor:
            continue
        own = [vertex for change in edit.changes for vertex in vertices_of(change) if vertex.node]
        outer = [each for vertex in own if _may_have_run(vertex, sides) for each in in_main_graph(diff.pairing, vertex)]
        known = [errors[each] for each in outer if each in errors] if not any(each in hidden for each in outer) else []
        if own and accused.isdisjoint(outer) and (known or not outer or any(each in hidden for each in outer)):
            found.append(Tried(edit, max(known, default=None)))
    return found


def hidden_nodes(side: SideRun, outputs: Iterable[str], judges: Iterable[str]) -> set[Vertex]:
    return _makers(side, outputs) - _makers(side, judges) - side.analysis.plumbing


def _makers(side: SideRun, names: Iterable[str]) -> set[Vertex]:
    found, pending = set[Vertex](), list(names)
    while pending:
        if (vertex := side.maker.get(pending.pop())) and vertex not in found:
            found.add(vertex)
            pending += side.reads[vertex]
    return found


def _next_errors(side: SideRun, known: dict[str, float]) -> dict[Vertex, float]:
    """For each node, that of the first agreeing values which it has a say in."""
    found: dict[Vertex, float] = {}
    of_users: dict[str, float] = {}
    for vertex in reversed(side.nodes):
        errors = [known.get(name, of_users.get(name)) for name in vertex.outputs]
        if own := [each for each in errors if each is not None]:
            found[vertex] = max(own)
            if not side.analysis.ops.reads_only_shape(vertex):
                for name in side.reads[vertex]:
                    of_users[name] = max(of_users.get(name, 0), found[vertex])
    return found


def _may_have_run(vertex: Vertex, sides: tuple[SideRun, SideRun]) -> bool:
    """Only of the main graph's own Ifs is it known which way they went."""
    flow = vertex.flow
    while flow.holder and flow.holder.flow.holder:
        flow = flow.holder.flow
    holder = flow.holder
    side = next((each for each in sides if holder and holder.flow is each.analysis.main), None)
    condition = holder.operand(0) if holder and holder.op == "If" else None
    value = side.values.get(condition.value_name) if side and isinstance(condition, Edge) else None
    return value is None or value.count != 1 or bool(value.sample[0]) == (flow.label == "then_branch")
