"""Compare the shape of the graphs: the edges of paired nodes, and the nodes and functions that have no partner."""

import itertools
from collections import Counter
from collections.abc import Hashable

from protodump.analysis.graph.flow import Constant, Edge, Operand, Vertex
from protodump.compare.changes.difference import Aspect, Kind, Rewiring, Subject, Target, Unquoted
from protodump.compare.differences.findings import Findings, vertex_target
from protodump.compare.differences.implied_rewiring import Moves
from protodump.compare.nodes.paired_nodes import NodePairing
from protodump.compare.weights.pairing import WeightPairs
from protodump.model.categories import Category

# An input at which an old and a new constant stand for each other.
Held = tuple[int, Constant, Constant]


def compare_wiring(pairing: NodePairing) -> tuple[Findings, WeightPairs]:
    """Also returns the weights that paired nodes read at the same input."""
    findings, weights, moves = Findings(), WeightPairs(), Moves(pairing)
    for old_flow, new_flow in pairing.flows:
        for old in old_flow.vertices:
            if new := pairing.forward.get(old):
                if _is_plainly_alike(pairing, old, new):
                    continue
                for slot, before, after in _compare_inputs(findings, pairing, moves, old, new):
                    pair = pairing.old.constants[before], pairing.new.constants[after]
                    weights.setdefault(pair, []).append((old, new, slot))
                _compare_controls(findings, pairing, old, new)
            elif old.node is not None:
                findings.add(Category.STRUCTURE, Kind.REMOVED, vertex_target(old, None))
        for new in new_flow.vertices:
            if new.node is not None and new not in pairing.backward:
                findings.add(Category.STRUCTURE, Kind.ADDED, vertex_target(None, new))
    _list_unpaired_functions(findings, pairing)
    return findings, weights


def _is_plainly_alike(pairing: NodePairing, old: Vertex, new: Vertex) -> bool:
    """As most are: it has one input, which comes from where it did."""
    if len(old.inputs) != 1 or len(new.inputs) != 1 or old.controls or new.controls:
        return False
    return type(old.inputs[0]) is Edge and _agree(pairing, old.inputs[0], new.inputs[0])


def _reads_unpaired_node(pairing: NodePairing, old: Vertex, new: Vertex, slot: int) -> bool:
    sides = (old.operand(slot), pairing.forward), (new.operand(slot), pairing.backward)
    return any(isinstance(each, Edge) and each.source.node and each.source not in paired for each, paired in sides)


def _list_unpaired_functions(findings: Findings, pairing: NodePairing) -> None:
    paired = {flow for pair in pairing.flows for flow in pair}
    for kind, side in ((Kind.REMOVED, pairing.old), (Kind.ADDED, pairing.new)):
        for flow in sorted(side.flows[1:], key=lambda flow: flow.label):
            if flow not in paired:
                thing = {"name": flow.graph.name, "nodes": len(flow.graph.nodes)}
                old, new = (thing, None) if kind == Kind.REMOVED else (None, thing)
                findings.add(Category.STRUCTURE, kind, Target(Subject.FUNCTION, "", old, new, []))


def _agree(pairing: NodePairing, old: Operand, new: Operand) -> bool:
    if type(old) is Edge and type(new) is Edge:
        return pairing.forward.get(old.source) is new.source and old.port == new.port
    if type(old) is Constant and type(new) is Constant:
        return not pairing.are_other_weights(pairing.old.constants[old], pairing.new.constants[new])
    return type(old) is type(new)


def _compare_inputs(findings: Findings, pairing: NodePairing, moves: Moves, old: Vertex, new: Vertex) -> list[Held]:
    rewired, held = [], []
    for slot, (before, after) in enumerate(itertools.zip_longest(old.inputs, new.inputs)):
        if not _agree(pairing, before, after):
            rewired.append(slot)
        elif isinstance(before, Constant) and isinstance(after, Constant):
            held.append((slot, before, after))
    # Weights that kept their names and places have at most traded values.
    may_be_reordered = rewired or (len(held) > 1 and any(before.name != after.name for _, before, after in held))
    reordered = _reordered(pairing, old, new) if may_be_reordered else None
    # An input that gains or loses its default is the interface's business.
    is_default = old.kind == "input" and old.flow.is_main and not (old.inputs and new.inputs)
    if (rewired or reordered is not None) and not is_default:
        aspect = Aspect.INPUTS if reordered is None else Aspect.INPUT_ORDER
        names = _input_names(old), _input_names(new)
        slots = [slot for slot in rewired if reordered is None and _reads_unpaired_node(pairing, old, new, slot)]
        rewiring = Rewiring(tuple(rewired), tuple(filter(None, (moves.at(old, new, slot) for slot in slots))))
        findings.add(Category.STRUCTURE, Kind.REWIRED, vertex_target(old, new), aspect, *names, rewiring=rewiring)
    return held if reordered is None else reordered


def _compare_controls(findings: Findings, pairing: NodePairing, old: Vertex, new: Vertex) -> None:
    if (old.controls or new.controls) and {pairing.forward.get(each) for each in old.controls} != set(new.controls):
        before, after = ([Unquoted(each.name) for each in vertex.controls] for vertex in (old, new))
        findings.add(Category.STRUCTURE, Kind.REWIRED, vertex_target(old, new), Aspect.CONTROL_INPUTS, before, after)


def _reordered(pairing: NodePairing, old: Vertex, new: Vertex) -> list[Held] | None:
    """If the same operands stand in another order, the constants among them, paired by value."""

    def key(operand: Operand, is_old: bool) -> Hashable:
        if isinstance(operand, Constant):
            # Where values are not read, names are all that can show a swap.
            is_known = pairing.fingerprints.is_known(operand.tensor)
            return pairing.fingerprints.of(operand.tensor), None if is_known else operand.name
        if operand is None:
            return None
        return (pairing.forward.get(operand.source) if is_old else operand.source), operand.port

    old_keys, new_keys = [key(each, True) for each in old.inputs], [key(each, False) for each in new.inputs]
    if old_keys == new_keys or Counter(old_keys) != Counter(new_keys):
        return None
    waiting: dict[Hashable, list[Constant]] = {}
    for operand, old_key in zip(old.inputs, old_keys, strict=True):
        if isinstance(operand, Constant):
            waiting.setdefault(old_key, []).append(operand)
    return [(slot, waiting[new_keys[slot]].pop(0), c) for slot, c in enumerate(new.inputs) if isinstance(c, Constant)]


def _input_names(vertex: Vertex) -> list[str]:
    return [Unquoted(operand.name if operand else "") for operand in vertex.inputs]
