"""Put each changed shape under the edit that it follows from."""

from protodump.compare.changes import Change, Edit
from protodump.compare.pairing.models import Pairing
from protodump.model.flow import Flow, Vertex, prerequisites
from protodump.model.remainder import refs


def is_inner_shape(change: Change) -> bool:
    return change.category == "shape" and change.subject == "value"


def _can_reshape(change: Change) -> bool:
    if change.category == "weights":
        return change.field == "dtype"
    if change.category == "interface":
        return change.subject == "input" and change.kind == "changed"
    return change.category in ("structure", "attribute", "shape") and not is_inner_shape(change)


def origins(pairing: Pairing, edits: list[Edit]) -> dict[Vertex, Edit]:
    """The new vertices at which an edit may begin to change shapes."""
    found: dict[Vertex, Edit] = {}
    for edit in edits:
        for change in filter(_can_reshape, edit.changes):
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
    functions, callers = pairing.new.functions, dict[Flow, list[Vertex]]()
    for flow in pairing.new.all_flows() if functions else ():
        for vertex in flow.vertices:
            if vertex.node:
                mentioned = [
                    ref.name
                    for a in vertex.node.attributes
                    if a.kind.startswith("function")
                    for _, ref in refs(a.value)
                ]
                for key in (vertex.node.calls, *mentioned):
                    if key in functions:
                        callers.setdefault(functions[key], []).append(vertex)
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


def causes(pairing: Pairing, starts: dict[Vertex, Edit], reshaped: set[Vertex]) -> dict[Vertex, Edit]:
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
            if own is not None and not (inherited in reshaped and own.changes[0].field == "dtype"):
                found[vertex] = own
            elif inherited is not None:
                found[vertex] = found[inherited]
    return found
