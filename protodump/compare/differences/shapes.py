"""Compare the types of inner values: those that the files declare, then those that inference finds."""

from collections.abc import Iterator
from typing import NamedTuple

from protodump.compare.changes import Bare, Change
from protodump.compare.differences.findings import Findings, Subject, value_subject
from protodump.compare.differences.remainders import Scopes, compare_extras, counterpart, find
from protodump.compare.differences.symbols import Symbols
from protodump.model.dialect import InferredTypes
from protodump.model.flow import Constant, Edge, Flow, Vertex
from protodump.model.graph import Value
from protodump.model.types import ValueType


class Annotated(NamedTuple):
    old: Value | None
    new: Value | None
    subject: Subject
    scopes: Scopes
    restates_change: bool  # it only repeats the type of a tensor or port, whose own change is reported


def annotations(findings: Findings) -> Iterator[Annotated]:
    pairing = findings.pairing
    paired_constants = set(pairing.constants.values())
    for ours, theirs in pairing.flows:
        scopes, left = (ours, theirs), dict(theirs.annotations)
        for name, old in ours.annotations.items():
            before, new_name = find(ours, name), counterpart(pairing, ours, name)
            producer = before.source if isinstance(before, Edge) else None
            if new_name is not None or producer in pairing.forward:
                new = left.pop(new_name or "", None)
                partner = pairing.forward[producer] if producer else None
                subject = value_subject(producer, partner, name, new_name or name, theirs.path)
                yield Annotated(old, new, subject, scopes, _restates(findings, before, old, new))
        for name, new in left.items():
            after = find(theirs, name)
            producer = after.source if isinstance(after, Edge) else None
            if after is None or after in paired_constants or producer in pairing.backward:
                subject = value_subject(
                    pairing.backward[producer] if producer else None, producer, name, name, theirs.path
                )
                yield Annotated(None, new, subject, scopes, False)
        for port in (*ours.inputs, *ours.outputs) if not ours.is_main else ():
            if (other := pairing.forward.get(port)) and port.value and other.value:
                bare = Value(port.name, port.value.type), Value(other.name, other.value.type)
                yield Annotated(*bare, value_subject(port, other, port.name, other.name, theirs.path), scopes, False)


def _restates(findings: Findings, before: Edge | Constant | None, old: Value, new: Value | None) -> bool:
    if new is None or old.type is None or new.type is None or old.type.traits != new.type.traits:
        return False
    if isinstance(before, Constant):
        return before.tensor.type != findings.pairing.constants[before].tensor.type
    if before is None or not before.source.flow.is_main:
        return False
    for port in (before.source, *(user for user, _ in before.source.uses)):
        other = findings.pairing.forward.get(port)
        ours, theirs = port.value and port.value.type, other and other.value and other.value.type
        if ours and theirs and ours != theirs and (ours.shape, theirs.shape) == (old.type.shape, new.type.shape):
            return True
    return False


def compare_declared(findings: Findings, known: Symbols, pairs: list[Annotated]) -> None:
    blank = Value("")
    for old, new, subject, scopes, restates_change in pairs:
        before, after = old.type if old else None, new.type if new else None
        if (
            old is None or new is None or (before != after and known.translate(before) != after)
        ) and not restates_change:
            declared = before is not None and after is not None
            differs = declared and known.without_generated(known.translate(before)) != known.without_generated(after)
            shown = (None if each is None else Bare(each) for each in (before, after))
            findings.add(
                "shape" if differs else "metadata", "changed", subject, "type" if differs else "annotation", *shown
            )
        compare_extras(findings, subject, scopes, old or blank, new or blank)


def contradicts(old: ValueType | None, new: ValueType | None) -> bool:
    """Whether they differ in something that both know."""
    if old is None or new is None:
        return False
    if old.kind != new.kind or (old.dtype and new.dtype and old.dtype != new.dtype):
        return True
    if old.shape is not None and new.shape is not None:
        if len(old.shape) != len(new.shape):
            return True
        if any(a is not None and b is not None and a != b for a, b in zip(old.shape, new.shape, strict=True)):
            return True
    return contradicts(old.element, new.element)


def compare_inferred(
    findings: Findings, known: Symbols, types: tuple[InferredTypes, InferredTypes], affected: set[Vertex]
) -> list[Change]:
    """Only for `affected` new vertices, which lie downstream of another change."""
    changes = []
    for ours, theirs in findings.pairing.flows:
        old_types, new_types = types[0].get(ours.graph), types[1].get(theirs.graph)
        if not old_types or not new_types:
            continue
        declared = _declared(ours), _declared(theirs)
        for new in theirs.vertices:
            old = findings.pairing.backward.get(new) if new in affected and new.node else None
            for old_name, new_name in zip(old.outputs, new.outputs, strict=False) if old else ():
                before, after = old_types.get(old_name), new_types.get(new_name)
                if before == after or (old_name in declared[0] and new_name in declared[1]):
                    continue
                before, after = known.without_generated(before), known.without_generated(after)
                if contradicts(before, after) and contradicts(known.translate(before), after):
                    subject = value_subject(old, new, old_name, new_name, theirs.path)
                    changes.append(findings.add("shape", "changed", subject, "type", Bare(before), Bare(after)))
    return changes


def _declared(flow: Flow) -> set[str]:
    """Values whose declared shapes are compared already."""
    return {
        name for name, value_type in flow.declared_types().items() if value_type.shape is not None or value_type.element
    }
