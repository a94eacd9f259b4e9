"""Put each changed shape under the edit that it follows from."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from protodump.analysis.graph.flow import Edge, Flow, Operand, Vertex, prerequisites
from protodump.compare.changes.change import Change, Edit
from protodump.compare.changes.difference import Aspect, Difference, Kind, Subject
from protodump.compare.weights.pairing import Pairing
from protodump.model.categories import COSMETIC, Category

_MOST_ACTIVATIONS = 4


def _can_reshape(difference: Difference) -> bool:
    if difference.category == Category.WEIGHTS:
        return difference.field is Aspect.DTYPE
    if difference.category == Category.INTERFACE:
        return difference.subject == Subject.INPUT and difference.kind == Kind.CHANGED
    return (
        difference.category in (Category.STRUCTURE, Category.ATTRIBUTE, Category.SHAPE)
        and not difference.is_inner_shape
    )


def _keeps_types(pairing: Pairing, difference: Difference) -> bool:
    """A new activation, or another setting of one, changes no shape. That spares inference for the whole model."""
    if difference.subject not in (Subject.NODE, Subject.OUTPUT) or len(difference.sites) != 1:
        return False
    old, new = difference.sites[0]
    if difference.field is Aspect.INPUTS and old and new:
        pairs = [
            (_before(pairing, old.operand(slot)), _before(pairing, new.operand(slot)))
            for slot in difference.rewiring.slots
        ]
        return all(a and b and pairing.forward.get(a.source) is b.source and a.port == b.port for a, b in pairs)
    is_plain = difference.is_added_or_removed or difference.category == Category.ATTRIBUTE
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


def affected(pairing: Pairing, edits: Iterable[Sequence[Difference]]) -> Collection[Vertex]:
    """The new vertices whose shapes an edit may have changed."""
    starts = _origins(pairing, edits)
    return _causes(pairing, starts, set()) if starts else ()


def with_effects(pairing: Pairing, edits: list[Edit], reshapes: list[Change]) -> list[Edit]:
    """The edits with their effects, and then as edits of their own the shapes that follow from none."""
    if not reshapes:
        return edits
    origins = _origins(pairing, [edit.changes for edit in edits])
    causes = _causes(pairing, origins, {new for change in reshapes for _, new in change.sites if new})
    effects: dict[Difference | None, list[Change]] = {}
    for change in reshapes:
        vertex = change.sites[0][1] if change.sites else None
        effects.setdefault(causes.get(vertex) if vertex else None, []).append(change)
    explained = [replace(edit, effects=effects[edit.first]) if edit.first in effects else edit for edit in edits]
    return explained + [Edit([change]) for change in effects.get(None, [])]


def _origins(pairing: Pairing, edits: Iterable[Sequence[Difference]]) -> dict[Vertex, Difference]:
    """The new vertices at which an edit may begin to change shapes. An edit is known by its first difference."""
    found: dict[Vertex, Difference] = {}
    for edit in edits:
        if edit[0].category in COSMETIC:
            continue
        reshaping = list(filter(_can_reshape, edit))
        if all(_keeps_types(pairing, difference) for difference in reshaping):
            continue
        new_sites = [new for difference in reshaping for _, new in difference.sites if new]
        for vertex in new_sites:
            found.setdefault(vertex, edit[0])
            if vertex.kind == "input":
                found |= {fed: edit[0] for fed in vertex.sources() if fed not in found}
    callers = _callers(pairing)
    pending, seen = [(vertex.flow, first) for vertex, first in found.items()], set()
    while pending:
        flow, first = pending.pop()
        if flow not in seen:
            seen.add(flow)
            entries = [flow.holder] if flow.holder else callers.get(flow, [])
            for entry in entries:
                found.setdefault(entry, first)
                pending.append((entry.flow, first))
    return found


def _callers(pairing: Pairing) -> dict[Flow, list[Vertex]]:
    return pairing.new.callers if pairing.new.functions else {}


def _callers_first(pairing: Pairing, callers: dict[Flow, list[Vertex]]) -> list[Flow]:
    inner: dict[Flow, list[Flow]] = {}
    for _, flow in pairing.flows:
        entries = [flow.holder] if flow.holder else callers.get(flow, [])
        for entry in entries:
            inner.setdefault(entry.flow, []).append(flow)
    ordered, seen = [pairing.new.main], {pairing.new.main}
    for flow in ordered:
        fresh = [each for each in dict.fromkeys(inner.get(flow, ())) if each not in seen]
        seen.update(fresh)
        ordered += fresh
    return ordered + [flow for _, flow in pairing.flows if flow not in seen]


def _causes(pairing: Pairing, starts: dict[Vertex, Difference], reshaped: set[Vertex]) -> dict[Vertex, Difference]:
    """For each new vertex downstream of an edit, the edit that best explains a change of its shape."""
    found: dict[Vertex, Difference] = {}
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
            if own is not None and not (inherited in reshaped and own.field is Aspect.DTYPE):
                found[vertex] = own
            elif inherited is not None:
                found[vertex] = found[inherited]
    return found
