"""Compare attributes, with defaults filled in."""

from collections.abc import Callable
from typing import Any

from protodump.compare.changes import Bare
from protodump.compare.differences.findings import Findings, Subject
from protodump.compare.differences.remainders import Scopes, compare_extras, compare_plain, resolve_both
from protodump.compare.normal import attribute_key, by_name, effective_value
from protodump.model.flow import Vertex
from protodump.model.graph import Attribute
from protodump.model.tensor import Tensor
from protodump.model.text import attribute_value

_SIMPLE = frozenset({"float", "double", "int", "bool", "string", "symbol", "reference"})
_SIMPLE |= {kind + "s" for kind in _SIMPLE}


def defaults_may_differ(findings: Findings, vertex: Vertex) -> bool:
    """An op's default can change between versions, and with it a node that never spells it out."""
    old, new = findings.pairing.old.model, findings.pairing.new.model
    is_call = vertex.node is not None and vertex.node.calls is not None
    return not is_call and (old.opsets != new.opsets or (vertex.op in old.op_defaults and vertex.op in new.op_defaults))


def compare_node_attributes(findings: Findings, subject: Callable[[], Subject], old: Vertex, new: Vertex) -> None:
    assert old.node is not None and new.node is not None
    sides, scopes = (findings.pairing.old, findings.pairing.new), (old.flow, new.flow)
    ours, theirs = by_name(old.node.attributes), by_name(new.node.attributes)
    names = ours.keys() | theirs.keys()
    if defaults_may_differ(findings, old):
        stated_names = {each.name for each in (*old.node.attributes, *new.node.attributes)}
        names |= (sides[0].defaults(old).keys() & sides[1].defaults(new).keys()) - stated_names
    for name in sorted(names):
        before, after = ours.get(name), theirs.get(name)
        if before is None or after is None:
            stated = before or after
            if stated is not None and (stated.remainder or stated.notes):
                blank = Attribute(name, stated.kind, None)
                compare_extras(findings, subject(), scopes, before or blank, after or blank, f"{name}.")
            before, after = (before or sides[0].defaults(old).get(name), after or sides[1].defaults(new).get(name))
            # A side that knows no default for it agrees with the other side's default.
            if before is None and after is not None and sides[1].is_default(new, after):
                continue
            if after is None and before is not None and sides[0].is_default(old, before):
                continue
        elif before.remainder or after.remainder or before.notes or after.notes:
            compare_extras(findings, subject(), scopes, before, after, f"{name}.")
        compare_values(findings, subject, scopes, name, before, after)


def compare_values(
    findings: Findings,
    subject: Callable[[], Subject],
    scopes: Scopes,
    name: str,
    old: Attribute | None,
    new: Attribute | None,
) -> None:
    either = new or old
    assert either is not None
    category = either.category
    if old and new and old.kind in _SIMPLE and attribute_key(old) == attribute_key(new):
        return
    if either.kind.startswith(("graph", "function")) and category == "attribute":
        category = "structure"
    if category == "shape" and None in (old, new):
        category = "metadata"
    resolved = resolve_both(findings, scopes, category, _shown(old), _shown(new))
    if resolved is None:
        return
    before, after = resolved
    if old and new and old.kind == new.kind and old.kind not in _SIMPLE:
        _compare_tensor_notes(findings, subject, scopes, name, old, new)
        if repr(before) == repr(after):
            return
    elif old and new and repr(before) == repr(after):
        before, after = Bare(f"{old.kind} {before}"), Bare(f"{new.kind} {after}")
    is_call = either.kind.startswith("function") and old and new
    findings.add(category, "rewired" if is_call else "changed", subject(), name, before, after)


def _shown(attribute: Attribute | None) -> Any:
    if attribute is None:
        return None
    value = effective_value(attribute) if attribute.value is None else attribute_value(attribute)
    if attribute.kind == "symbols":
        return [Bare(each) for each in value]
    if attribute.kind in ("symbol", "reference"):
        return Bare(value)
    return Bare(f"({attribute.kind}, unset)") if value is None else value


def _compare_tensor_notes(
    findings: Findings, subject: Callable[[], Subject], scopes: Scopes, name: str, old: Attribute, new: Attribute
) -> None:
    def notes(attribute: Attribute) -> dict[str, Any]:
        items = attribute.value if isinstance(attribute.value, list) else [attribute.value]
        tensors = [item for item in items if isinstance(item, Tensor)]
        return {f"[{at}]": {"name": t.name, **t.notes} for at, t in enumerate(tensors) if t.name or t.notes}

    if (both := (notes(old), notes(new))) != ({}, {}):
        compare_plain(findings, "metadata", subject(), scopes, both, name)
