"""Put each changed shape under the edit that it follows from."""

from collections.abc import Collection
from dataclasses import replace

from protodump.analysis.flow import Edge, Flow, Operand, Vertex, prerequisites
from protodump.compare.changes import Aspect, Change, Edit, Kind, Subject
from protodump.compare.pairing.result import Pairing
from protodump.model.categories import COSMETIC, Category

_MOST_ACTIVATIONS = 4


def _can_reshape(change: Change) -> bool:
    if change.category == Category.WEIGHTS:
        return change.field is Aspect.DTYPE
    if change.category == Category.INTERFACE:
        return change.subject == Subject.INPUT and change.kind == Kind.CHANGED
    return change.category in (Category.STRUCTURE, Category.ATTRIBUTE, Category.SHAPE) and not change.is_inner_shape


def _keeps_types(pairing: Pairing, change: Change) -> bool:
    """A new activation, or another setting of one, changes no shape. That spares inference for the whole model."""
    if change.subject not in (Subject.NODE, Subject.OUTPUT) or len(change.sites) != 1:
        return False
    old, new = change.sites[0]
    if change.field is Aspect.INPUTS and old and new:
        pairs = [(_before(pairing, old.operand(slot)), _before(pairing, new.operand(slot))) for slot in change.slots]
        return all(a and b and pairing.forward.get(a.source) is b.source and a.port == b.port for a, b in pairs)
    is_plain = change.is_added_or_removed or change.category == Category.ATTRIBUTE
    return is_plain and all(pairing.old.ops.keeps_type(each) for each in (old, new) if each)


def _before(pairing: Pairing, operand: Operand) -> Edge | None:
    """The paired value whose type an input has."""
    for _ in range(_MOST_ACTIVATIONS):
        if not isinstance(operand, Edge):
            break
        if operand.source in pairing.forward or operand.source in pairing.backward:
            return operand
        operand = operand.source.inputs[0] if pairing.old.ops.keeps_type(operand.source) else None
    return None


def affected(pairing: Pairing, edits: list[Edit]) -> Collection[Vertex]:
    """The new vertices whose shapes an edit may have changed."""
    starts = _origins(pairing, edits)
    return _causes(pairing, starts, set()) if starts else ()


def with_effects(pairing: Pairing, edits: list[Edit], reshapes: list[Change]) -> list[Edit]:
    """The edits with their effects, and then as edits of their own the shapes that follow from none."""
    if not reshapes:
        return edits
    causes = _causes(pairing, _origins(pairing, edits), {new for change in reshapes for _, new in change.sites if new})
    effects: dict[Edit | None, list[Change]] = {}
    for change in reshapes:
        vertex = change.sites[0][1] if change.sites else None
        effects.setdefault(causes.get(vertex) if vertex else None, []).append(change)
    explained = [replace(edit, effects=effects[edit]) if edit in effects else edit for edit in edits]
    return explained + [Edit([change]) for change in effects.get(None, [])]


def _origins(pairing: Pairing, edits: list[Edit]) -> dict[Vertex, Edit]:
    """The new vertices at which an edit may begin to change shapes."""
    found: dict[Vertex, Edit] = {}
    for edit in (each for each in edits if each.first.category not in COSMETIC):
        changes = list(filter(_can_reshape, edit.changes))
        for change in () if all(_keeps_types(pairing, each) for each in changes) else changes:
            for _, vertex in change.sites:
                if vertex is not None:
                    found.setdefault(vertex, edit)
                    if vertex.kind == "input":
                        found |= {fed: edit for fed in vertex.sources() if fed not in found}
    callers = _callers(pairing)
    pending, seen = [(vertex.flow, edit) for vertex, edit in found.items()], set()
    while pending:
        flow, edit = pending.pop()
        if flow not in seen:
            seen.add(flow)
            for outer in [flow.holder] if flow.holder else callers.get(flow, []):
                found.setdefault(outer, edit)
                pending.append((outer.flow, edit))
    return found


def _callers(pairing: Pairing) -> dict[Flow, list[Vertex]]:
    callers: dict[Flow, list[Vertex]] = {}
    for flow in pairing.new.all_flows() if pairing.new.functions else ():
        for vertex in flow.vertices:
            for callee in pairing.new.callees(vertex):
                callers.setdefault(callee, []).append(vertex)
    return callers


def _callers_first(pairing: Pairing, callers: dict[Flow, list[Vertex]]) -> list[Flow]:
    inner: dict[Flow, list[Flow]] = {}
    for _, flow in pairing.flows:
        for entry in [flow.holder] if flow.holder else callers.get(flow, []):
            inner.setdefault(entry.flow, []).append(flow)
    ordered, seen = [pairing.new.main], {pairing.new.main}
    for flow in ordered:
        fresh = [each for each in dict.fromkeys(inner.get(flow, ())) if each not in seen]
        seen.update(fresh)
        ordered += fresh
    return ordered + [flow for _, flow in pairing.flows if flow not in seen]


def _causes(pairing: Pairing, starts: dict[Vertex, Edit], reshaped: set[Vertex]) -> dict[Vertex, Edit]:
    """For each new vertex downstream of an edit, the edit that best explains a change of its shape."""
    found: dict[Vertex, Edit] = {}
    callers = _callers(pairing)
    for flow in _callers_first(pairing, callers):
        entries = [flow.holder] if flow.holder else callers.get(flow, [])
        for vertex in flow.vertices:
            sources = entries if vertex.kind == "input" and entries else vertex.sources()
            if vertex.subflows:
                sources = prerequisites(vertex)
            inherited = None
            for source in sources:
                if source in found and (inherited is None or source in reshaped):
                    inherited = source
                    if source in reshaped:
                        break
            own = starts.get(vertex)
            # A cast weight does not explain a change that arrives through the node's other input.
            if own is not None and not (inherited in reshaped and own.first.field is Aspect.DTYPE):
                found[vertex] = own
            elif inherited is not None:
                found[vertex] = found[inherited]
    return found
