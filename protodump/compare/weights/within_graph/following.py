"""Follow the weights that no paired node holds unchanged. docs/changes.md gives the rules."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import TYPE_CHECKING

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.flow import Constant, Vertex
from protodump.analysis.graph.step import COMPUTED
from protodump.analysis.graph.weight import Use
from protodump.base.errors import Unreadable
from protodump.base.progress import progress
from protodump.compare.nodes.paired_nodes import NodePairing
from protodump.compare.weights.links import Followed
from protodump.compare.weights.pairing import WeightPairs

if TYPE_CHECKING:
    from protodump.analysis.weights.node_forms import NodeForm
    from protodump.compare.weights.within_graph.graph_search import GraphSearch, NodeLink


def follow(
    nodes: NodePairing, held: WeightPairs, rewrite_of: dict[Vertex, int], is_bounded: bool = False
) -> tuple[WeightPairs, Followed]:
    """`held` are the weights at one input of paired nodes. Returns those that compare as they are, and the others.

    Where weights have bounds, they are held to those as they reach their nodes, whatever is done to them on the way.
    """
    is_needed = _is_needed(nodes, held, _may_touch_weights(nodes, rewrite_of))
    if not (is_needed or _has_work_on_weights(nodes, rewrite_of, is_bounded)):
        return held, Followed()
    from protodump.compare.weights.within_graph.graph_search import GraphSearch, anchor_of

    progress.begin("Following weights")
    olds, news = _forms(nodes.old, nodes.forward, nodes.new), _forms(nodes.new, nodes.backward, nodes.old)
    search = GraphSearch(nodes, olds, news, rewrite_of)
    held_inputs = {((old, slot), (new, slot)) for users in held.values() for old, new, slot in users if old and new}
    found = search.run()
    worked_on = {each for each in found if _is_worked_on(nodes, each, is_bounded)}
    links = [
        each
        for each in found
        if (is_bounded and each in worked_on) or not (_is_held(nodes, each, held_inputs) or _is_rewiring(nodes, each))
    ]
    plain = {
        each: (each.old.weight, each.new.weight) for each in links if each not in worked_on and _is_plain(each, search)
    }
    pairs: WeightPairs = {pair: [] for pair in plain.values()}
    pairs |= _still_held(nodes, held, links)
    followed = _accounted_for([each for each in links if each not in plain], olds + news, search)
    return pairs, replace(followed, anchors=[anchor_of(each) for each in found])


def _has_work_on_weights(nodes: NodePairing, rewritten: Collection[Vertex], is_bounded: bool) -> bool:
    """Whether a node that reads only constants quantizes a weight or, under a bound, may do anything to it."""
    if not (is_bounded or rewritten):
        return False
    for side in (nodes.old, nodes.new):
        for weight in side.constants.values():
            if weight.is_setting or not side.is_parameter(weight):
                continue
            users = [user for user, _ in weight.uses if not user.sources() or (is_bounded and user in side.plumbing)]
            if any(is_bounded or (user in rewritten and _quantizes(side, user)) for user in users):
                return True
    return False


def _quantizes(side: Analysis, vertex: Vertex) -> bool:
    return side.ops.is_scale(vertex, 1) and not side.ops.is_exact(vertex, 0)


def _is_worked_on(nodes: NodePairing, link: NodeLink, is_bounded: bool) -> bool:
    forms = (nodes.old, link.old), (nodes.new, link.new)
    quantize = [any(_quantizes(side, each) for each in form.constant_nodes) for side, form in forms]
    is_computed = any(form.values.is_computed and form.constant_nodes for _, form in forms)
    return quantize[0] != quantize[1] or (is_bounded and (is_computed or any(quantize)))


def _may_touch_weights(nodes: NodePairing, rewritten: Collection[Vertex]) -> bool:
    """A rewrite of activations alone does not."""
    added_or_removed = [each for each in rewritten if each not in nodes.forward and each not in nodes.backward]
    if not all(nodes.old.ops.keeps_type(each) and each.sources() for each in added_or_removed):
        return True
    partners = [(each, nodes.forward[each]) for each in rewritten if each in nodes.forward]
    return any(_constants(old) != _constants(new) or not added_or_removed for old, new in partners)


def _constants(vertex: Vertex) -> list[tuple[int, str]]:
    return [(slot, each.name) for slot, each in enumerate(vertex.inputs) if isinstance(each, Constant)]


def _is_needed(nodes: NodePairing, held: WeightPairs, is_rewritten: bool) -> bool:
    """Most diffs have nothing to follow, and should not wait for NumPy."""
    key = nodes.fingerprints.of
    differing = [pair for pair in held if key(pair[0].tensor) != key(pair[1].tensor) and not pair[0].is_setting]
    if not is_rewritten:
        return any(
            nodes.old.ops.usage(old, slot, len(pair[0].tensor.shape))
            != nodes.new.ops.usage(new, slot, len(pair[0].tensor.shape))
            for pair in differing
            for old, new, slot in held[pair]
            if old
            and new
            and slot is not None
            and old.node
            and (old.node.attributes or (new.node and new.node.attributes))
        )
    inputs = {(user, slot) for users in held.values() for old, new, slot in users for user in (old, new)}
    sides = (nodes.old, nodes.forward), (nodes.new, nodes.backward)
    loose = [[each for each in side.constants.values() if not inputs.issuperset(each.uses)] for side, _ in sides]
    has_learned = [any(not each.is_setting for each in weights) for weights in loose]
    has_fill = [any(len(user.inputs) == 1 for each in weights for user, _ in each.uses) for weights in loose]
    both_have_loose = all(learned or fill for learned, fill in zip(has_learned, has_fill, strict=True))
    return bool(differing) or (both_have_loose and any(has_learned))


def _forms(side: Analysis, paired: dict[Vertex, Vertex], other: Analysis) -> list[NodeForm]:
    from protodump.analysis.weights.constant_values import ConstantValues
    from protodump.analysis.weights.folding import folded_forms
    from protodump.analysis.weights.node_forms import plain_forms
    from protodump.analysis.weights.steps.registry import forms_after_steps
    from protodump.analysis.weights.steps.stock import Stock

    constants = ConstantValues(side)
    plain = plain_forms(side, constants)
    folded = folded_forms(side, constants, lambda vertex: vertex not in paired)
    # A step stands in for nodes, so it can explain nothing at a node that both models have.
    return plain + folded + forms_after_steps(Stock(side.model, plain, lambda form: form.user not in paired, other.ops))


def _is_held(nodes: NodePairing, link: NodeLink, held_inputs: set[tuple[Use, Use]]) -> bool:
    """Whether both reach paired users by the same way, so that nothing was done to the weight."""
    old, new = link.old, link.new
    if link.order or old.folded_nodes or new.folded_nodes or old.whole or new.whole:
        return False
    before, after = ([v.op for v in form.constant_nodes if not nodes.old.ops.only_casts(v)] for form in (old, new))
    return before == after and (old.read_at[0], new.read_at[0]) in held_inputs


def _is_rewiring(nodes: NodePairing, link: NodeLink) -> bool:
    old, new = link.old, link.new
    is_paired = nodes.forward.get(old.user) is new.user and old.is_as_stored and new.is_as_stored
    return is_paired and nodes.are_other_weights(old.weight, new.weight)


def _is_plain(link: NodeLink, search: GraphSearch) -> bool:
    """Whether the stored tensors can be compared as they are."""
    old, new = link.old, link.new
    if old.whole or new.whole or old.weight.tensor.shape != new.weight.tensor.shape:
        return False
    if old.is_as_stored and new.is_as_stored:
        return not (link.order or old.values.is_dequantized or new.values.is_dequantized)
    # Arithmetic that was added to an untouched weight is a change of structure alone.
    is_on_the_way = link.step is COMPUTED and not (old.folded_nodes or new.folded_nodes)
    return is_on_the_way and not link.order and search.sampler.are_stored_alike(link)


def _still_held(nodes: NodePairing, held: WeightPairs, links: list[NodeLink]) -> WeightPairs:
    sides = [(side, form) for link in links for side, form in ((nodes.old, link.old), (nodes.new, link.new))]
    linked = {
        use
        for side, form in sides
        for weight, use in zip(form.weights, form.read_at, strict=True)
        if weight is form.weight or use in form.inputs or (side.is_parameter(weight) and not form.folded_nodes)
    }
    kept = {pair: [u for u in users if linked.isdisjoint([(u[0], u[2]), (u[1], u[2])])] for pair, users in held.items()}
    return {pair: users for pair, users in kept.items() if users}


def _accounted_for(links: list[NodeLink], forms: list[NodeForm], search: GraphSearch) -> Followed:
    linked = [form for link in links for form in (link.old, link.new)]
    folded = {node for form in linked for node in form.folded_nodes}
    left = [form for form in forms if not search.taken.issuperset(form.inputs)]
    # A tool leaves out a bias of zeros.
    linked += [form for form in left if form.folded_nodes and folded.issuperset(form.folded_nodes) and _is_zero(form)]
    inputs = search.taken.union(*(form.inputs for form in linked))
    # A node before a matrix has no form to stand for its inputs.
    earlier = {node for form in linked for node in form.folded_nodes if node.index < form.user.index}
    absorbed = {weight for form in linked for weight in form.weights if not weight.is_setting}
    halves = [form for form in left if form.user in folded and not form.folded_nodes and inputs.isdisjoint(form.inputs)]
    half_folded = [form.weight for form in halves if form.user not in earlier or form.weight not in absorbed]
    return Followed(links, absorbed, half_folded=list(dict.fromkeys(half_folded)))


def _is_zero(form: NodeForm) -> bool:
    try:
        return len(form.values.shape) == 1 and form.has_numbers and not form.values.whole().any()
    except Unreadable:
        return False
