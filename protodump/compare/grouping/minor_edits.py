"""Tell the edits that optimizers and exporters make by the dozen. They fail as any other does, and are said last."""

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.flow import Constant, Edge, Operand, Vertex
from protodump.analysis.graph.ops import types_or_none
from protodump.compare.changes.change import Change, Edit, Minor
from protodump.compare.changes.difference import Aspect, Kind, Subject
from protodump.compare.grouping.naming import nodes_of
from protodump.compare.weights.pairing import Pairing
from protodump.model import dtypes
from protodump.model.categories import Category

_NEAR, _MOST_USERS = 2, 16


def minor_sort(pairing: Pairing, edit: Edit, may_infer: bool) -> Minor | None:
    first = edit.first
    if edit.is_rewrite:
        sides = list(zip((pairing.old, pairing.new), nodes_of(edit.changes), strict=True))
        if all(side.are_shape_plumbing(vertices) for side, vertices in sides):
            return Minor.PLUMBING
        are_casts = all(side.ops.only_casts(each) for side, vertices in sides for each in vertices)
        return Minor.CASTS if are_casts and may_infer and all(_cancel(*each) for each in sides) else None
    if first.category == Category.VERSION:
        return Minor.OPSETS if _is_unused_opset(pairing, first) else None
    if first.field is Aspect.INPUT_ORDER and (new := first.sites[0][1]) and pairing.new.ops.is_commutative(new):
        return Minor.OPERANDS
    if first.kind == Kind.REWIRED and first.field in (Aspect.INPUTS, Aspect.INPUT_ORDER):
        return Minor.PLUMBING if _rewires_plumbing(pairing, first) else None
    if first.subject == Subject.TENSOR and first.is_added_or_removed:
        weight = first.weights[0] or first.weights[1]
        is_size = weight and weight.uses and weight.is_setting and weight.tensor.dtype == "int64"
        return Minor.PLUMBING if is_size else None
    is_setting = first.category == Category.ATTRIBUTE and bool(first.sites)
    return Minor.PLUMBING if is_setting and all(_is_rebuilt(pairing, *site) for site in first.sites) else None


def _is_unused_opset(pairing: Pairing, change: Change) -> bool:
    kind, _, domain = f"{change.field}".partition(" ")
    if kind != "opset" or change.subject != Subject.MODEL:
        return False
    return not any(domain.removesuffix(" (overruled)") in side.domains for side in (pairing.old, pairing.new))


def _rewires_plumbing(pairing: Pairing, change: Change) -> bool:
    def carries_sizes(side: Analysis, operand: Operand) -> bool:
        if isinstance(operand, Constant):
            return operand.tensor.dtype in ("int64", "int32")
        return operand is None or operand.source in side.shape_plumbing

    sides = [(side, each) for side, each in zip((pairing.old, pairing.new), change.sites[0], strict=True) if each]
    return all(
        vertex in side.shape_plumbing
        or (change.rewiring.slots and all(carries_sizes(side, vertex.operand(s)) for s in change.rewiring.slots))
        for side, vertex in sides
    )


def _is_rebuilt(pairing: Pairing, old: Vertex | None, new: Vertex | None) -> bool:
    """Plumbing whose neighbours changed too. A setting that alone changed is an edit that somebody made."""
    sides = (pairing.old, old, pairing.forward), (pairing.new, new, pairing.backward)
    if not all(vertex is None or vertex in side.shape_plumbing for side, vertex, _ in sides):
        return False
    return any(_is_near_unpaired(side, vertex, paired) for side, vertex, paired in sides if vertex)


def _is_near_unpaired(side: Analysis, vertex: Vertex, paired: dict[Vertex, Vertex]) -> bool:
    near = {vertex}
    for _ in range(_NEAR):
        near |= {other for each in near for other in (*each.sources(), *(user for user, _ in each.uses[:_MOST_USERS]))}
        near = {each for each in near if each in side.shape_plumbing}
    return not paired.keys() >= near


def _cancel(side: Analysis, casts: list[Vertex]) -> bool:
    """Whether each value leaves them in the dtype that it came in, and none of those between is narrower."""
    own, started = set(casts), dict[Vertex, str | None]()
    for vertex in casts:
        operand = vertex.operand(0)
        if not isinstance(operand, Edge):
            return False
        first = started[vertex] = started.get(operand.source) or _dtype(side, operand.source, operand.value_name)
        made = _dtype(side, vertex, next(iter(vertex.outputs), ""))
        before, after = dtypes.facts(first), dtypes.facts(made)
        is_wider = (
            after.bits > before.bits and (before.kind in (after.kind, "bool")) and not (made or "").startswith("u")
        )
        if first is None or not (made == first or (is_wider and own.issuperset(user for user, _ in vertex.uses))):
            return False
    return True


def _dtype(side: Analysis, vertex: Vertex, name: str) -> str | None:
    found = types_or_none(side.inferred()).get(vertex.flow.graph, {}).get(name)
    return found.dtype if found else None
