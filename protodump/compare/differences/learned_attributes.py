"""Compare the attributes in which a classical model keeps what it learned. They are weights."""

from dataclasses import replace

from protodump.analysis.graph.attributes import by_name
from protodump.analysis.graph.flow import Vertex
from protodump.analysis.graph.forests import Forest
from protodump.base.errors import Unreadable
from protodump.compare.changes.difference import Difference, Subject
from protodump.compare.deltas import NumbersMoved, TreesChanged
from protodump.compare.differences.bounds import bound_by_names, held_to, policy_under
from protodump.compare.differences.findings import Findings
from protodump.compare.policy.names import node_names
from protodump.compare.policy.rules import Policy
from protodump.compare.weights.pairing import Pairing
from protodump.compare.weights.tolerance import Tolerance
from protodump.model.categories import Category
from protodump.model.graph import Attribute, AttributeKind
from protodump.model.tensor import Tensor, tensor_of
from protodump.model.text import shortest


def as_weights(pairing: Pairing, policy: Policy, findings: Findings) -> Findings:
    """The same findings, with those attributes' changes measured, and without those that the tolerance covers."""
    result = Findings(not_compared=findings.not_compared)
    told: set[Vertex] = set()
    for difference in findings.differences:
        is_attribute = difference.category == Category.ATTRIBUTE and difference.subject == Subject.NODE
        old, new = difference.sites[0] if is_attribute else (None, None)
        if not (old and new and pairing.new.ops.is_learned(new, *_attributes(old, new, difference))):
            result.differences.append(difference)
        elif weight := _as_weight(pairing, policy, difference, _attributes(old, new, difference)):
            if new not in told and (before := pairing.old.ops.forest(old)) and (after := pairing.new.ops.forest(new)):
                weight = replace(weight, delta=_compare_forests(before, after))
            told.add(new)
            result.differences.append(weight)
        else:
            result.tolerated += 1
    return result


def _as_weight(
    pairing: Pairing, policy: Policy, difference: Difference, attributes: tuple[Attribute | None, Attribute | None]
) -> Difference | None:
    """None if the tolerance or its bound covers it."""
    bound = bound_by_names(policy, node_names(pairing, difference.sites)) if policy.has_bounds else None
    # One number is an activation's scale, which can be frozen but has no error.
    if bound is not None and bound.relative_l2 is not None and not any(map(_holds_many, attributes)):
        bound = None
    own = policy if bound is None else policy_under(bound, policy)
    moved = None if Category.WEIGHTS in own.ignore else _measured(*attributes, own.tolerance)
    if moved and own.tolerance and not moved.changed:
        return None
    weight = replace(difference, category=Category.WEIGHTS, delta=moved)
    return weight if bound is None else next(iter(held_to(bound, Findings([weight])).differences), None)


def _holds_many(attribute: Attribute | None) -> bool:
    return attribute is not None and attribute.kind not in (
        AttributeKind.FLOAT,
        AttributeKind.DOUBLE,
        AttributeKind.INT,
    )


def _attributes(old: Vertex, new: Vertex, difference: Difference) -> tuple[Attribute | None, Attribute | None]:
    before, after = (by_name(vertex.attributes).get(f"{difference.field}") for vertex in (old, new))
    return before, after


def _tensor_in(attribute: Attribute | None) -> Tensor | None:
    if attribute and attribute.kind == AttributeKind.FLOATS:
        return tensor_of(attribute.name, "float32", (len(attribute.value or ()),), attribute.value or [])
    is_real = attribute and isinstance(attribute.value, Tensor) and attribute.value.dtype.startswith("float")
    return attribute.value if attribute and is_real else None


def _measured(old: Attribute | None, new: Attribute | None, tolerance: Tolerance) -> NumbersMoved | None:
    before, after = _tensor_in(old), _tensor_in(new)
    try:
        if not (before and after and before.type == after.type and before.is_numeric() and after.is_numeric()):
            return None
        from protodump.analysis.values.views import Stored
        from protodump.compare.weights.measuring import measure

        return measure(Stored(before), Stored(after), tolerance)
    except Unreadable:
        # It is still a change, of an unknown size.
        return None


def _compare_forests(old: Forest, new: Forest) -> TreesChanged:
    regrown, leaves, moved = 0, 0, []
    for number in sorted(old.keys() & new.keys()):
        before, after = old[number], new[number]
        shapes = [{at: (each.feature, each.rest) for at, each in tree.splits.items()} for tree in (before, after)]
        if shapes[0] != shapes[1] or before.leaves.keys() != after.leaves.keys():
            regrown += 1
            continue
        leaves += sum(repr(values) != repr(after.leaves[at]) for at, values in before.leaves.items())
        moved += [(number, at) for at, each in before.splits.items() if repr(each) != repr(after.splits[at])]
    tree, node = moved[0] if moved else (None, None)
    splits = [forest[tree].splits[node] for forest in (old, new)] if tree is not None and node is not None else []
    return TreesChanged(
        trees=[len(old), len(new)],
        nodes=[sum(each.size for each in forest.values()) for forest in (old, new)],
        features=[len({s.feature for each in forest.values() for s in each.splits.values()}) for forest in (old, new)],
        regrown_trees=regrown,
        moved_thresholds=len(moved),
        changed_leaves=leaves,
        first_tree=tree,
        first_node=node,
        first_feature=splits[0].feature if splits else None,
        first_thresholds=[shortest(each.threshold) for each in splits] or None,
    )
