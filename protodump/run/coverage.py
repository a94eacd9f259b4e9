"""What the run shows of each edit that is in no cause: how well the values after it agree, or that it shows nothing."""

import math
from collections.abc import Container, Iterable, Iterator, Mapping

import numpy as np

from protodump.analysis.graph.flow import Edge, Vertex
from protodump.compare.changes.change import Edit
from protodump.compare.changes.run_results import Cause, Tried
from protodump.compare.deltas import NumbersMoved
from protodump.compare.diff import Diff
from protodump.compare.grouping.naming import nodes_of
from protodump.model.categories import Category
from protodump.run.edits import edits_of, in_main_graph, vertices_of
from protodump.run.feeding.thresholds import CLIPPING, COMPARING, numbers_of, op_word
from protodump.run.measuring import may_barely_vary
from protodump.run.side_run import SideRun
from protodump.run.value_pairing import ValuePair
from protodump.run.values import RunValue

_CHOOSING = ("select", "select_v2", "where")
# A clip from here on only keeps values finite, and a comparison from there on stands for "never".
_NO_CLIP, _NEVER = 6e4, 1e9
_WITH_BOUNDS_BUILT_IN = ("hard", "relu6")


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
    pairs: Mapping[str, ValuePair],
    errors: Mapping[Vertex, float],
    causes: list[Cause],
    hidden: Container[Vertex],
    tolerance: float,
) -> list[Tried]:
    """Those of which something can be said. `hidden` nodes have no say in the values that were judged."""
    accused = {vertex for cause in causes for vertex in (*cause.old, *cause.new)}
    found = []
    for edit in edits_of(diff):
        own = [vertex for change in edit.changes for vertex in vertices_of(change) if vertex.node]
        outer = [each for vertex in own if _may_have_run(vertex, sides) for each in in_main_graph(diff.pairing, vertex)]
        if edit.minor or not own or not accused.isdisjoint(outer):
            continue
        is_unreached = (
            not outer
            or any(vertex in hidden for vertex in outer)
            or any(_has_unreached_bound(vertex, sides) for vertex in own)
            or _has_unused_weights(edit, sides[1], pairs, tolerance)
        )
        if is_unreached and not _only_folds_constants(edit, diff):
            found.append(Tried(edit, None))
        elif not is_unreached and (known := [errors[vertex] for vertex in outer if vertex in errors]):
            found.append(Tried(edit, max(known)))
    return found


def _only_folds_constants(edit: Edit, diff: Diff) -> bool:
    """Then the comparison of the weights has shown that it is right, and no trial has to."""
    removed, added = nodes_of(edit.changes)
    if not edit.is_fold or added or not diff.pairing.followed.nodes.issuperset(removed):
        return False
    return all(diff.followed.values())


def _has_unused_weights(edit: Edit, new: SideRun, pairs: Mapping[str, ValuePair], tolerance: float) -> bool:
    """Values that had a part in a node's result, and moved, would have changed at least a bit of it."""
    for change in edit.changes:
        has_moved = isinstance(change.delta, NumbersMoved) and change.delta.relative_l2 > tolerance
        if change.category == Category.WEIGHTS and has_moved and not edit.is_rewrite:
            results = [name for user in vertices_of(change) if user in new.reads for name in user.outputs]
            if results and all(name in pairs and pairs[name].error.size == 0 for name in results):
                return True
    return False


def _has_unreached_bound(vertex: Vertex, sides: tuple[SideRun, SideRun]) -> bool:
    """Whether it clips or compares at a number that the other model lacks, and that its values stay below."""
    if op_word(vertex) not in CLIPPING | COMPARING or not vertex.flow.is_main:
        return False
    side, other = sides if vertex in sides[0].reads else sides[::-1]
    values = [side.values[name] for name in side.reads[vertex] if name in side.values]
    reach, most = max(map(_reach, values), default=math.inf), _NO_CLIP if op_word(vertex) in CLIPPING else _NEVER
    bounds = [bound for bound in numbers_of(vertex) if reach < abs(bound) < most]
    return any(not any(math.isclose(bound, own, rel_tol=0.01) for own in _bounds_in(other)) for bound in bounds)


def _reach(value: RunValue) -> float:
    return max((float(np.abs(chunk.astype(float)).max()) for chunk in value.chunks()), default=0.0)


def _bounds_in(side: SideRun) -> Iterator[float]:
    """Also those that were fused into a node."""
    for vertex in side.nodes:
        if op_word(vertex) in CLIPPING | COMPARING:
            yield from numbers_of(vertex)
        stated = [attribute.value for attribute in vertex.attributes]
        for value in stated:
            yield from (each for each in (value if isinstance(value, list) else [value]) if isinstance(each, float))
        words = " ".join(str(each) for each in (vertex.op, *stated) if isinstance(each, str | bytes)).lower()
        if any(word in words for word in _WITH_BOUNDS_BUILT_IN):
            yield from (-3, 1, 3, 6)


def hidden_nodes(old: SideRun, new: SideRun, outputs: Mapping[str, str], judges: Iterable[str]) -> set[Vertex]:
    """Those behind outputs that barely vary, and those whose values no Where chose. `outputs` go from new to old."""
    news = _makers(new, outputs) - _makers(new, judges, if_chosen=True) - new.analysis.plumbing
    olds = _makers(old, outputs.values()) - _makers(old, outputs.values(), if_chosen=True) - old.analysis.plumbing
    return olds | news


def _makers(side: SideRun, names: Iterable[str], if_chosen: bool = False) -> set[Vertex]:
    found, pending = set[Vertex](), list(names)
    while pending:
        if (vertex := side.maker.get(pending.pop())) and vertex not in found:
            found.add(vertex)
            pending += _chosen(side, vertex) if if_chosen else side.reads[vertex]
    return found


def _chosen(side: SideRun, vertex: Vertex) -> list[str]:
    """What it reads, without the branch of a Where that no place takes."""
    condition = vertex.operand(0)
    if op_word(vertex) not in _CHOOSING or not isinstance(condition, Edge) or condition.value_name not in side.values:
        return side.reads[vertex]
    truths = side.values[condition.value_name].whole()
    operands = [condition, vertex.operand(1) if truths.any() else None, None if truths.all() else vertex.operand(2)]
    return [operand.value_name for operand in operands if isinstance(operand, Edge)]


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
