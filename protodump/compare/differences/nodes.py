"""Compare all but the wiring of paired nodes, graphs and functions."""

from functools import partial

from protodump.analysis.graph.attributes import by_name
from protodump.analysis.graph.flow import Vertex
from protodump.compare.changes.difference import Aspect, Kind, Subject, Target, Unquoted
from protodump.compare.differences.attributes import compare_attribute, compare_node_attributes, defaults_may_differ
from protodump.compare.differences.findings import Findings, model_target, vertex_target
from protodump.compare.differences.remainders import Scope, compare_extras, compare_plain
from protodump.compare.differences.renames import NodeRename
from protodump.compare.weights.pairing import Pairing
from protodump.model.categories import Category
from protodump.model.dialect import Dialect
from protodump.model.graph import Function, Model
from protodump.model.remainder import Remainder
from protodump.model.used_bytes import UNUSED_BYTES, unused_bytes


def compare_nodes(pairing: Pairing) -> Findings:
    findings, models = Findings(), (pairing.old.model, pairing.new.model)
    has_other_defaults = models[0].opsets != models[1].opsets or bool(models[0].op_defaults)
    for old_flow, new_flow in pairing.flows:
        scope = Scope(pairing, old_flow, new_flow)
        _compare_graph(findings, scope)
        for old in old_flow.vertices:
            new = pairing.forward.get(old)
            if new is not None and old.node is not None:
                _compare_node(findings, scope, old, new, has_other_defaults)
            elif new is not None and old.kind == "free" and old.name != new.name:
                findings.add_rename(vertex_target(old, new), old.name, new.name)
    return findings


def _compare_node(findings: Findings, scope: Scope, old: Vertex, new: Vertex, has_other_defaults: bool) -> None:
    before, after = old.node, new.node
    assert before is not None and after is not None
    if before.attributes or after.attributes or (has_other_defaults and defaults_may_differ(scope.pairing, old)):
        # Most nodes have no change, so their description is made only on demand.
        compare_node_attributes(findings, partial(vertex_target, old, new), scope, old, new)
    if before.remainder or after.remainder or before.notes or after.notes:
        compare_extras(findings, vertex_target(old, new), scope, before, after)
    if before.name != after.name:
        findings.differences.append(NodeRename(Subject.NODE, old, new, before.name, after.name))
    if before.outputs != after.outputs and scope.pairing.old.dialect.declares_outputs:
        _compare_outputs(findings, old, new)


def _ports(vertex: Vertex) -> list[int]:
    return [port for port, name in enumerate(vertex.outputs) if name]


def _compare_outputs(findings: Findings, old: Vertex, new: Vertex) -> None:
    have_gaps = len(old.outputs) != len(new.outputs) or "" in old.outputs or "" in new.outputs
    if have_gaps and _ports(old) != _ports(new):
        names = ([Unquoted(name) for name in each.outputs] for each in (old, new))
        findings.add(Category.STRUCTURE, Kind.CHANGED, vertex_target(old, new), Aspect.OUTPUTS, *names)
    # The name of a model's output is the interface's business.
    in_interface = set()
    for user, _ in old.uses:
        if user.node is None and user.kind == "output" and old.flow.is_main:
            in_interface.add(user.name)
    for before, after in zip(old.outputs, new.outputs, strict=False):
        if before and after and before != after and before not in in_interface:
            findings.differences.append(NodeRename(Subject.VALUE, old, new, before, after))


def _compare_graph(findings: Findings, scope: Scope) -> None:
    old, new = scope.old, scope.new
    target = model_target(new.path)
    if old.holder is None and old.function and new.function:
        target = Target(Subject.FUNCTION, "", {"name": old.graph.name}, {"name": new.graph.name}, [])
        _compare_function(findings, target, scope, old.function, new.function)
    elif old.graph.name != new.graph.name:
        findings.add_rename(target, old.graph.name, new.graph.name, Aspect.GRAPH_NAME)
    compare_extras(findings, target, scope, old.graph, new.graph)
    if old.is_main:
        _compare_model(findings, target, scope, scope.pairing.old.model, scope.pairing.new.model)


def _compare_function(findings: Findings, target: Target, scope: Scope, old: Function, new: Function) -> None:
    if old.key != new.key:
        findings.add_rename(target, old.key, new.key)
    dialect = scope.pairing.old.dialect
    _compare_versions(findings, target, _opsets(old.opsets, dialect), _opsets(new.opsets, dialect))
    before, after = by_name(old.attributes), by_name(new.attributes)
    for name in sorted(before.keys() | after.keys()):
        compare_attribute(findings, lambda: target, scope, name, before.get(name), after.get(name))
        if name in before and name in after:
            compare_extras(findings, target, scope, before[name], after[name], f"{name}.")


def _compare_model(findings: Findings, target: Target, scope: Scope, old: Model, new: Model) -> None:
    _compare_versions(findings, target, *(each.versions | _opsets(each.opsets, each.dialect) for each in (old, new)))
    unread = tuple(f"{part} " for part in (*old.unread, *new.unread))

    in_tokenizer = {key for model in (old, new) for own in model.tokenizers.values() for key in own.keys.values()}

    def read_part(fields: Remainder) -> Remainder:
        return {key: value for key, value in fields.items() if not (key.startswith(unread) or key in in_tokenizer)}

    if old.tokenizers or new.tokenizers:
        from protodump.compare.differences.tokenizers import compare_tokenizers

        findings.take(compare_tokenizers(old, new))
    if old.files or new.files:
        from protodump.analysis.configs.respelling import spelled_alike
        from protodump.compare.differences.folder_files import compare_files

        findings.take(compare_files(old, new))
        old, new = spelled_alike(old, new)

    old_rest = read_part(old.remainder) | unused_bytes(old.used_bytes, beside=new.used_bytes)
    new_rest = read_part(new.remainder) | unused_bytes(new.used_bytes, beside=old.used_bytes)
    old_notes, new_notes = dict(read_part(old.notes)), dict(read_part(new.notes))
    for rest, notes in ((old_rest, old_notes), (new_rest, new_notes)):
        if old.dialect.appends_to_side_files and UNUSED_BYTES in rest:
            notes[UNUSED_BYTES] = rest.pop(UNUSED_BYTES)
    compare_plain(findings, Category.OTHER, target, scope, old_rest, new_rest)
    compare_plain(findings, Category.METADATA, target, scope, old_notes, new_notes)


def _opsets(opsets: list[tuple[str, int]], dialect: Dialect) -> dict[str, int]:
    """Of a domain that is imported twice, the last import counts."""
    found: dict[str, int] = {}
    for domain, version in reversed(opsets):
        name = f"opset {domain or dialect.default_domain}"
        while found.setdefault(name, version) != version:
            name += " (overruled)"
    return found


def _compare_versions(findings: Findings, target: Target, old: dict[str, int], new: dict[str, int]) -> None:
    for name in sorted(old.keys() | new.keys()):
        if old.get(name) != new.get(name):
            findings.add(Category.VERSION, Kind.CHANGED, target, name, old.get(name), new.get(name))
