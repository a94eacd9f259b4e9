"""Compare attributes, with defaults filled in."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.attributes import attribute_key, by_name, effective_value
from protodump.analysis.graph.flow import Vertex
from protodump.compare.changes.difference import DtypeNumber, Kind, Target, Unquoted
from protodump.compare.changes.not_compared import NotCompared
from protodump.compare.differences.findings import Findings
from protodump.compare.differences.remainders import Scope, compare_extras, compare_plain, resolve_both
from protodump.compare.weights.pairing import Pairing
from protodump.model.categories import Category
from protodump.model.graph import Attribute, AttributeKind
from protodump.model.tensor import Tensor
from protodump.model.text import attribute_value

# Kinds whose values mention nothing else in the model.
_SELF_CONTAINED = frozenset(
    kind
    for kind in AttributeKind
    if kind.item
    not in (AttributeKind.TENSOR, AttributeKind.GRAPH, AttributeKind.TYPE, AttributeKind.FUNCTION, AttributeKind.PLAIN)
)
_NO_DEFAULT = "it is left out here, and neither file defines its op; compare SavedModels, or files saved with defaults"
LazyTarget = Callable[[], Target]


def defaults_may_differ(pairing: Pairing, vertex: Vertex) -> bool:
    """An op's default can change between versions, and with it a node that never spells it out."""
    old, new = pairing.old.model, pairing.new.model
    is_call = vertex.node is not None and vertex.node.calls is not None
    return not is_call and (old.opsets != new.opsets or (vertex.op in old.op_defaults and vertex.op in new.op_defaults))


def compare_node_attributes(findings: Findings, target: LazyTarget, scope: Scope, old: Vertex, new: Vertex) -> None:
    assert old.node is not None and new.node is not None
    old_side, new_side = scope.pairing.old, scope.pairing.new
    old_stated, new_stated = by_name(old.node.attributes), by_name(new.node.attributes)
    names = old_stated.keys() | new_stated.keys()
    # One that only one side restates is compared here, on both.
    for node, stated in ((old.node, old_stated), (new.node, new_stated)):
        stated |= {each.name: each for each in node.attributes if each.is_restated and each.name in names}
    if defaults_may_differ(scope.pairing, old):
        stated_names = {each.name for each in (*old.node.attributes, *new.node.attributes)}
        names |= (old_side.defaults(old).keys() & new_side.defaults(new).keys()) - stated_names
    for name in sorted(names):
        before, after = old_stated.get(name), new_stated.get(name)
        if (before and (before.remainder or before.notes)) or (after and (after.remainder or after.notes)):
            blank = Attribute(name, AttributeKind.PLAIN, None)
            compare_extras(findings, target(), scope, before or blank, after or blank, f"{name}.")
        before, after = before or old_side.defaults(old).get(name), after or new_side.defaults(new).get(name)
        # A side that knows no default for it agrees with the other side's default.
        if before is None and after is not None and _is_left_unsaid(new_side, new, after):
            continue
        if after is None and before is not None and _is_left_unsaid(old_side, old, before):
            continue
        if (before is None or after is None) and _may_be_default(scope.pairing, old, new, before or after):
            side, vertex = ("old", old) if before is None else ("new", new)
            part = NotCompared(side, f"{name} of {vertex.name}", _NO_DEFAULT, Category.ATTRIBUTE)
            findings.add_unknown(part, target(), name)
            continue
        before, after = _with_dtype_named(old_side, old, before), _with_dtype_named(new_side, new, after)
        compare_attribute(findings, target, scope, name, before, after)


def _with_dtype_named(side: Analysis, vertex: Vertex, attribute: Attribute | None) -> Attribute | None:
    if attribute and side.ops.names_dtype(vertex, attribute):
        return replace(attribute, value=DtypeNumber(attribute.value))
    return attribute


def _may_be_default(pairing: Pairing, old: Vertex, new: Vertex, attribute: Attribute | None) -> bool:
    """Whether an attribute that only one side states may be what the other means by leaving it out."""
    if attribute is None or _category(attribute, None) != Category.ATTRIBUTE or (old.node and old.node.calls):
        return False
    name = attribute.name
    return not (pairing.old.ops.knows_defaults(old, name) or pairing.new.ops.knows_defaults(new, name))


def _is_left_unsaid(side: Analysis, vertex: Vertex, attribute: Attribute) -> bool:
    return side.is_default(vertex, attribute) and side.ops.suits_input(vertex, attribute)


def compare_attribute(
    findings: Findings, target: LazyTarget, scope: Scope, name: str, old: Attribute | None, new: Attribute | None
) -> None:
    if old and new and old.kind in _SELF_CONTAINED and attribute_key(old) == attribute_key(new):
        return
    category = _category(old, new)
    unread = Findings()
    resolved = resolve_both(unread, scope, category, _shown(old), _shown(new))
    if resolved is None:
        for part in unread.not_compared:
            findings.add_unknown(part, target(), name)
        return
    before, after = resolved
    if old and new and old.kind == new.kind and old.kind not in _SELF_CONTAINED:
        old_notes, new_notes = _tensor_notes(old), _tensor_notes(new)
        if old_notes or new_notes:
            compare_plain(findings, Category.METADATA, target(), scope, old_notes, new_notes, name)
        if repr(before) == repr(after):
            return
    elif old and new and repr(before) == repr(after):
        before, after = Unquoted(f"{old.kind} {before}"), Unquoted(f"{new.kind} {after}")
    calls_another = old and new and new.kind.item == AttributeKind.FUNCTION
    findings.add(category, Kind.REWIRED if calls_another else Kind.CHANGED, target(), name, before, after)


def _category(old: Attribute | None, new: Attribute | None) -> Category:
    # What one side only notes may matter to the other.
    either = old if old and (new is None or new.category == Category.METADATA) else new
    assert either is not None
    if either.category == Category.ATTRIBUTE and either.kind.item in (AttributeKind.GRAPH, AttributeKind.FUNCTION):
        return Category.STRUCTURE
    # A shape that only one side states contradicts nothing.
    return Category.METADATA if either.category == Category.SHAPE and None in (old, new) else either.category


def _shown(attribute: Attribute | None) -> Any:
    if attribute is None:
        return None
    value = effective_value(attribute) if attribute.value is None else attribute_value(attribute)
    if attribute.kind == AttributeKind.SYMBOLS:
        return [Unquoted(each) for each in value]
    if attribute.kind in (AttributeKind.SYMBOL, AttributeKind.REFERENCE):
        return Unquoted(value)
    return Unquoted(f"({attribute.kind}, unset)") if value is None else value


def _tensor_notes(attribute: Attribute) -> dict[str, Any]:
    items = attribute.value if isinstance(attribute.value, list) else [attribute.value]
    tensors = [item for item in items if isinstance(item, Tensor)]
    return {f"[{at}]": {"name": each.name, **each.notes} for at, each in enumerate(tensors) if each.name or each.notes}
