"""Compare paired nodes and their edges, and list the nodes and functions that have no partner."""

from collections import Counter
from collections.abc import Hashable
from functools import partial

from protodump.compare.changes import Bare
from protodump.compare.differences.attributes import compare_node_attributes, compare_values, defaults_may_differ
from protodump.compare.differences.findings import Findings, Subject, model_subject, value_subject, vertex_subject
from protodump.compare.differences.remainders import compare_extras, compare_plain
from protodump.compare.normal import by_name
from protodump.model.flow import Constant, Edge, Flow, Operand, Vertex

# Constants that stand at the same input of paired vertices, with those inputs.
ConstantPairs = dict[tuple[Constant, Constant], list[tuple[Vertex, Vertex, int]]]


def compare_edges(findings: Findings) -> ConstantPairs:
    """Everything about the shape of the graphs. Runs first, since it is what pairs the constants."""
    pairing = findings.pairing
    constants: ConstantPairs = {}
    for ours, theirs in pairing.flows:
        for old in ours.vertices:
            new = pairing.forward.get(old)
            if new is not None:
                _compare_inputs(findings, old, new, constants)
            elif old.node is not None:
                findings.add("structure", "removed", vertex_subject(old, None))
        for new in theirs.vertices:
            if new.node is not None and new not in pairing.backward:
                findings.add("structure", "added", vertex_subject(None, new))
    paired = {flow for pair in pairing.flows for flow in pair}
    for kind, side in (("removed", pairing.old), ("added", pairing.new)):
        for flow in sorted(side.flows[1:], key=lambda flow: flow.label):
            if flow not in paired:
                thing = {"name": flow.graph.name, "nodes": len(flow.graph.nodes)}
                old_thing, new_thing = (thing, None) if kind == "removed" else (None, thing)
                findings.add("structure", kind, Subject("function", "", old_thing, new_thing, []))
    return constants


def _agree(findings: Findings, old: Operand, new: Operand) -> bool:
    if type(old) is Edge and type(new) is Edge:
        return findings.pairing.forward.get(old.source) is new.source and old.port == new.port
    if type(old) is Constant and type(new) is Constant:
        return not findings.pairing.are_other_weights(old, new)
    return type(old) is type(new)


def _differing_slots(findings: Findings, old: Vertex, new: Vertex) -> list[int]:
    ours, theirs = old.inputs, new.inputs
    if len(ours) != len(theirs):
        length = max(len(ours), len(theirs))
        ours, theirs = ours + [None] * (length - len(ours)), theirs + [None] * (length - len(theirs))
    return [slot for slot, operand in enumerate(ours) if not _agree(findings, operand, theirs[slot])]


def _compare_inputs(findings: Findings, old: Vertex, new: Vertex, constants: ConstantPairs) -> None:
    rewired = _differing_slots(findings, old, new)
    held = [
        (slot, ours, theirs)
        for slot, (ours, theirs) in enumerate(zip(old.inputs, new.inputs, strict=False))
        if isinstance(ours, Constant) and isinstance(theirs, Constant) and slot not in rewired
    ]
    reordered = _reordered(findings, old, new, held, bool(rewired)) if rewired or len(held) > 1 else None
    for slot, ours, theirs in held if reordered is None else reordered:
        constants.setdefault((ours, theirs), []).append((old, new, slot))
    # An input with a default is the interface's business.
    if (rewired or reordered is not None) and not (
        old.kind == "input" and old.flow.is_main and not (old.inputs and new.inputs)
    ):
        field = "inputs" if reordered is None else "input order"
        names = _input_names(old), _input_names(new)
        findings.add("structure", "rewired", vertex_subject(old, new), field, *names).slots = rewired
    if (old.controls or new.controls) and {findings.pairing.forward.get(c) for c in old.controls} != set(new.controls):
        before, after = ([Bare(each.name) for each in vertex.controls] for vertex in (old, new))
        findings.add("structure", "rewired", vertex_subject(old, new), "control inputs", before, after)


def _reordered(
    findings: Findings, old: Vertex, new: Vertex, held: list[tuple[int, Constant, Constant]], is_rewired: bool
) -> list[tuple[int, Constant, Constant]] | None:
    """If the same operands stand in another order, the constants among them, paired by value."""
    pairing = findings.pairing

    def key(operand: Operand, is_old: bool) -> Hashable:
        if isinstance(operand, Constant):
            # Where values are not read, names are all that can show a swap.
            is_known = pairing.fingerprints.is_known(operand.tensor)
            return pairing.fingerprints.of(operand.tensor), None if is_known else operand.name
        if operand is None:
            return None
        return (pairing.forward.get(operand.source) if is_old else operand.source), operand.port

    ours, theirs = [key(each, True) for each in old.inputs], [key(each, False) for each in new.inputs]
    if ours == theirs or Counter(ours) != Counter(theirs):
        return None
    # Weights that kept their names and places have only traded values.
    if not is_rewired and all(before.name == after.name for _, before, after in held):
        return None
    waiting: dict[Hashable, list[Constant]] = {}
    for operand, each in zip(old.inputs, ours, strict=True):
        if isinstance(operand, Constant):
            waiting.setdefault(each, []).append(operand)
    return [(slot, waiting[theirs[slot]].pop(0), c) for slot, c in enumerate(new.inputs) if isinstance(c, Constant)]


def _input_names(vertex: Vertex) -> list[str]:
    return [Bare(operand.name if operand else "") for operand in vertex.inputs]


def compare_paired(findings: Findings) -> None:
    """Everything else about paired nodes, graphs and functions."""
    pairing = findings.pairing
    for ours, theirs in pairing.flows:
        _compare_flow(findings, ours, theirs)
        for old in ours.vertices:
            new = pairing.forward.get(old)
            if new is not None and old.node is not None:
                _compare_node(findings, old, new)
            elif new is not None and old.kind == "free" and old.name != new.name:
                rename(findings, vertex_subject(old, new), old.name, new.name)


def rename(findings: Findings, subject: Subject, before: str, after: str, field: str = "name") -> None:
    findings.add("name", "renamed", subject, field, before, after)


def _compare_node(findings: Findings, old: Vertex, new: Vertex) -> None:
    ours, theirs = old.node, new.node
    assert ours is not None and theirs is not None
    subject = partial(vertex_subject, old, new)
    if ours.attributes or theirs.attributes or defaults_may_differ(findings, old):
        compare_node_attributes(findings, subject, old, new)
    if ours.remainder or theirs.remainder or ours.notes or theirs.notes:
        compare_extras(findings, subject(), (old.flow, new.flow), ours, theirs)
    if ours.name != theirs.name:
        rename(findings, subject(), ours.name, theirs.name)
    if ours.outputs == theirs.outputs or not findings.pairing.old.dialect.declares_outputs:
        return
    present = [[port for port, name in enumerate(node.outputs) if name] for node in (ours, theirs)]
    if present[0] != present[1]:
        names = ([Bare(name) for name in node.outputs] for node in (ours, theirs))
        findings.add("structure", "changed", subject(), "outputs", *names)
    for before, after in zip(ours.outputs, theirs.outputs, strict=False):
        # The name of a model's output is the interface's business.
        if before and after and before != after and not _names_output(old, before):
            rename(findings, value_subject(old, new, before, after, new.flow.path), before, after)


def _names_output(vertex: Vertex, name: str) -> bool:
    return vertex.flow.is_main and any(user.kind == "output" and user.name == name for user, _ in vertex.uses)


def _compare_flow(findings: Findings, ours: Flow, theirs: Flow) -> None:
    subject, scopes = model_subject(theirs.path), (ours, theirs)
    if ours.holder is None and ours.function and theirs.function:
        subject = Subject("function", "", {"name": ours.graph.name}, {"name": theirs.graph.name}, [])
        if ours.function.key != theirs.function.key:
            rename(findings, subject, ours.function.key, theirs.function.key)
        compare_versions(findings, subject, _opsets(ours.function.opsets), _opsets(theirs.function.opsets))
        before, after = by_name(ours.function.attributes), by_name(theirs.function.attributes)
        for name in sorted(before.keys() | after.keys()):
            compare_values(findings, lambda: subject, scopes, name, before.get(name), after.get(name))
            if name in before and name in after:
                compare_extras(findings, subject, scopes, before[name], after[name], f"{name}.")
    elif ours.graph.name != theirs.graph.name:
        rename(findings, subject, ours.graph.name, theirs.graph.name, "graph name")
    compare_extras(findings, subject, scopes, ours.graph, theirs.graph)
    if ours.is_main:
        old, new = findings.pairing.old.model, findings.pairing.new.model
        compare_versions(findings, subject, old.versions | _opsets(old.opsets), new.versions | _opsets(new.opsets))
        unread = tuple(f"{part} " for part in (*old.unread, *new.unread))
        for category, both in (("other", (old.remainder, new.remainder)), ("metadata", (old.notes, new.notes))):
            old_fields, new_fields = ({key: each[key] for key in each if not key.startswith(unread)} for each in both)
            compare_plain(findings, category, subject, scopes, (old_fields, new_fields), "")


def _opsets(opsets: list[tuple[str, int]]) -> dict[str, int]:
    found: dict[str, int] = {}
    for domain, version in sorted(set(opsets), key=lambda opset: -opset[1]):
        name = f"opset {domain or 'ai.onnx'}"
        while found.setdefault(name, version) != version:
            name += " (again)"
    return found


def compare_versions(findings: Findings, subject: Subject, old: dict[str, int], new: dict[str, int]) -> None:
    for name in sorted(old.keys() | new.keys()):
        if old.get(name) != new.get(name):
            findings.add("version", "changed", subject, name, old.get(name), new.get(name))
