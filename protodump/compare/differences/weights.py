"""Compare paired weights, and list those that have no partner."""

from collections import Counter
from functools import partial
from types import SimpleNamespace

from protodump.analysis.graph.attributes import by_name
from protodump.analysis.graph.weight import Use, Weight
from protodump.base.progress import progress
from protodump.compare.changes.difference import Aspect, Kind, Target, Unquoted
from protodump.compare.changes.not_compared import Needed, NotCompared
from protodump.compare.differences.attributes import compare_attribute
from protodump.compare.differences.bounds import FROZEN, behind_new_arithmetic, bound_of, bound_of_removed, within_bound
from protodump.compare.differences.findings import Findings, lone_target, weight_target
from protodump.compare.differences.followed import compare_followed
from protodump.compare.differences.linked import compare_link, lined_up
from protodump.compare.differences.lost import lost_data
from protodump.compare.differences.remainders import Scope, compare_extras
from protodump.compare.differences.tensors import compare_values, tolerance_for
from protodump.compare.policy.rules import Policy
from protodump.compare.weights.moved_factors import with_factors_moved
from protodump.compare.weights.pairing import Pairing, User
from protodump.model.blob import MemoryBlob
from protodump.model.categories import Category
from protodump.model.tensor import Tensor
from protodump.model.text import small_values


def compare_weights(pairing: Pairing, policy: Policy) -> Findings:
    findings = _unlisted(pairing, policy) + compare_followed(pairing, policy)
    progress.begin("Comparing weights", sum(old.tensor.nominal_bytes for old, _ in pairing.weights))
    partner_counts = Counter(weight for pair in pairing.weights for weight in pair)
    scales = _Scales(pairing, policy)
    reads_values = policy.has_bounds or Category.WEIGHTS not in policy.ignore
    with_factors = with_factors_moved(pairing, pairing.weights) if reads_values else {}
    for old, new in sorted(pairing.weights, key=scales.holds):
        if old.is_setting and not policy.has_patterns and _are_plainly_equal(old, new):
            continue
        done = progress.done
        target = weight_target(old, new, pairing.weights[old, new] or _users_of_either(pairing, old, new))
        if scales.are_answered_for(old, new):
            findings.weights_compared += 1
        else:
            bound = bound_of(pairing, policy, target.weights, target.sites)
            if bound != FROZEN and (link := with_factors.get((old, new))):
                own = compare_link(pairing, policy, target, link, lined_up(link))
            else:
                own = within_bound(pairing, policy, target, partial(compare_values, target, old, new), bound)
            if not (own.differences or own.not_compared or own.unexamined):
                scales.note_passed(old, new, bound is not None)
            findings.take(own)
            findings.not_compared += behind_new_arithmetic(pairing, policy, target)
        _compare_holders(findings, target, Scope(pairing, old.flow, new.flow), old, new)
        # One shared constant against equal copies is storage, names and all.
        if partner_counts[old] == partner_counts[new] == 1:
            _compare_names(findings, target, old, new)
        progress.done = done + old.tensor.nominal_bytes
    for old in pairing.removed_weights:
        target = lone_target(old, is_old=True)
        bound = bound_of_removed(pairing, policy, target)
        broken = bound if bound == FROZEN else None
        findings.add(Category.STRUCTURE, Kind.REMOVED, target, Aspect.TYPE, _described(old.tensor), broken_bound=broken)
        if bound and not broken:
            reason = "it was removed or could not be followed, so it has no error to measure"
            findings.not_compared.append(Needed("old", old.name, reason))
    for new in pairing.added_weights:
        target = lone_target(new, is_old=False)
        findings.add(Category.STRUCTURE, Kind.ADDED, target, Aspect.TYPE, None, _described(new.tensor))
    return findings + lost_data(pairing, policy)


def _are_plainly_equal(old: Weight, new: Weight) -> bool:
    """As most of a graph's thousands of settings are, names and all."""
    before, after = old.tensor, new.tensor
    if (
        not (isinstance(before.data, MemoryBlob) and isinstance(after.data, MemoryBlob))
        or before.coding
        or after.coding
    ):
        return False
    names = [(each.name, each.value_name, each.node and each.node.name) for each in (old, new)]
    is_alike = names[0] == names[1] and (before.dtype, before.shape) == (after.dtype, after.shape)
    return is_alike and before.data.whole() == after.data.whole() and not (_has_extras(old) or _has_extras(new))


class _Scales:
    """Under a tolerance or a bound, a weight's scale and zero point may move as far as its real values allow."""

    def __init__(self, pairing: Pairing, policy: Policy) -> None:
        self._policy = policy
        weights = {old for old, _ in pairing.weights} if policy.tolerance or policy.max_error else set()
        self._tensors = {tensor for weight in weights for each in weight.quantizations for tensor in each.tensors}
        self._passed: set[Use] = set()
        self._noted: set[Weight] = set()

    def holds(self, pair: tuple[Weight, Weight]) -> bool:
        return pair[0].tensor in self._tensors

    def note_passed(self, old: Weight, new: Weight, has_bound: bool) -> None:
        if self._tensors and (has_bound or tolerance_for(self._policy, old, new)):
            for weight in {old, new} - self._noted:
                self._noted.add(weight)
                self._passed.update(use for each in weight.quantizations for use in each.uses)

    def are_answered_for(self, old: Weight, new: Weight) -> bool:
        """One that an activation uses too has no weight to answer for it."""
        is_alike = old.tensor in self._tensors and (old.tensor.type == new.tensor.type or bool(self._policy.max_error))
        return is_alike and self._passed.issuperset((*old.uses, *new.uses))


def _unlisted(pairing: Pairing, policy: Policy) -> Findings:
    """The parts of a model whose weights could not even be listed."""
    sides = {"old": pairing.old.model, "new": pairing.new.model}
    parts = [NotCompared(side, name, reason) for side, model in sides.items() for name, reason in model.unread.items()]
    if policy.has_bounds:
        return Findings(not_compared=[Needed(*each) for each in parts])
    return Findings(unexamined=len(parts)) if Category.WEIGHTS in policy.ignore else Findings(not_compared=parts)


def _users_of_either(pairing: Pairing, old: Weight, new: Weight) -> list[User]:
    """For two that share no input of a paired node: each side's users that lost or gained it."""
    if old.constant is None and new.constant is None:
        old_holder, new_holder = (each.uses[0][0] if each.uses else None for each in (old, new))
        return [(old_holder, new_holder, None)] if old_holder or new_holder else []
    olds = [(user, pairing.forward.get(user), slot) for user, slot in old.uses]
    news = [(pairing.backward.get(user), user, slot) for user, slot in new.uses]
    # The old side first: after quantization, its user is the node that people know.
    return list(dict.fromkeys([*olds, *news]))


def _described(tensor: Tensor) -> Unquoted:
    values = small_values(tensor, 8) if tensor.dtype in ("int64", "int32", "float32") else None
    return Unquoted(tensor.type if values is None else f"{tensor.type} {values}")


def _compare_names(findings: Findings, target: Target, old: Weight, new: Weight) -> None:
    if old.name != new.name:
        findings.add_rename(target, old.name, new.name)
    elif old.node and new.node and old.node.name != new.node.name:
        findings.add_rename(target, old.node.name, new.node.name, Aspect.NODE_NAME)
    elif old.value_name != new.value_name:
        findings.add_rename(target, old.value_name, new.value_name, Aspect.VALUE_NAME)


def _compare_holders(findings: Findings, target: Target, scope: Scope, old: Weight, new: Weight) -> None:
    """All but the values: the remainders of the tensors, and of the nodes that hold them."""
    if not (_has_extras(old) or _has_extras(new)):
        return
    compare_extras(findings, target, scope, _extras(old), _extras(new))
    before, after = (by_name(weight.node.attributes) if weight.node else {} for weight in (old, new))
    for name in sorted(before.keys() | after.keys()):
        compare_attribute(findings, lambda: target, scope, name, before.get(name), after.get(name))


def _has_extras(weight: Weight) -> bool:
    tensor, node = weight.tensor, weight.node
    node_has_extras = node and (node.remainder or node.notes or by_name(node.attributes))
    return bool(tensor.remainder or tensor.notes or tensor.sparse or node_has_extras)


def _extras(weight: Weight) -> SimpleNamespace:
    """Those of the tensor and its node as one, since an initializer and a Constant node are the same thing."""
    tensor, node = weight.tensor, weight.node
    remainder = tensor.remainder | {"sparse": True} if tensor.sparse else tensor.remainder
    if node is None:
        return SimpleNamespace(remainder=remainder, notes=tensor.notes)
    notes = {f"tensor {key}" if key in node.notes else key: note for key, note in tensor.notes.items()}
    fields = {f"node {key}": value for key, value in node.remainder.items()}
    return SimpleNamespace(remainder=remainder | fields, notes=notes | node.notes)
