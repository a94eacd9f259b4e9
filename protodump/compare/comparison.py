"""The comparison, step by step."""

from dataclasses import replace

from protodump.analysis.analysis import Analysis
from protodump.analysis.configs.quantizing import without_quantizing
from protodump.analysis.graph.flow import Vertex
from protodump.base.progress import progress
from protodump.compare.changes.not_compared import NotCompared
from protodump.compare.describing import described
from protodump.compare.diff import Diff
from protodump.compare.differences import interface, shapes, tensor_names
from protodump.compare.differences.findings import Findings
from protodump.compare.differences.followed import unfollowed
from protodump.compare.differences.formulas import respellings
from protodump.compare.differences.learned_attributes import as_weights
from protodump.compare.differences.merges import judge_merges
from protodump.compare.differences.nodes import compare_nodes
from protodump.compare.differences.symbols import Symbols
from protodump.compare.differences.weights import compare_weights
from protodump.compare.differences.wiring import compare_wiring
from protodump.compare.grouping import effects
from protodump.compare.grouping.cutting import cut_to_size
from protodump.compare.grouping.edits import gather_edits
from protodump.compare.grouping.rewrites import find_rewrites, rewrite_numbers
from protodump.compare.judging import judge
from protodump.compare.nodes.fingerprints import has_twin_weights
from protodump.compare.nodes.model_pairing import pair_nodes
from protodump.compare.nodes.paired_nodes import NodePairing
from protodump.compare.policy.rules import Policy
from protodump.compare.weights.pairing import Pairing, WeightPairs
from protodump.compare.weights.weight_pairs import pair_weights
from protodump.compare.weights.within_graph.following import follow
from protodump.model.categories import Category
from protodump.model.folder_files import FOLDER_DIALECT, data_key
from protodump.model.graph import Model
from protodump.model.readings import read_alike


def compare(old: Model, new: Model, policy: Policy) -> Diff:
    if old.dialect.name != new.dialect.name:
        from protodump.compare.conversion import compare_across

        old, new = without_quantizing(old, new), without_quantizing(new, old)
        of_weights = compare_across(old, new, policy)
        return of_weights if old.files is None or new.files is None else _with_folders(of_weights, old, new)
    old_side, new_side, left_out = _analysed(old, new)
    nodes, wiring, held = _paired(old_side, new_side, policy)
    rewrites = find_rewrites(nodes, wiring.differences)
    pairs, followed = follow(nodes, held, rewrite_numbers(rewrites), policy.has_bounds)
    pairing = pair_weights(nodes, pairs, followed, [(each.old_weights, each.new_weights) for each in rewrites])

    findings = left_out + wiring + compare_weights(pairing, policy) + unfollowed(pairing, policy, rewrites)
    findings = judge_merges(pairing, policy, findings)
    progress.begin("Comparing nodes")
    annotated = shapes.annotations(pairing)
    symbols = _symbols(pairing, annotated)
    findings += as_weights(pairing, policy, compare_nodes(pairing))
    findings += interface.compare_interface(pairing, symbols)
    findings += shapes.compare_declared(symbols, annotated)

    if old.dialect.is_weight_file:
        findings = tensor_names.as_interface(findings)
    gathered = gather_edits(cut_to_size(pairing, rewrites), findings.differences)
    unknown_shapes: list[tuple[Vertex, NotCompared]] = []
    may_infer = Category.SHAPE not in policy.ignore
    if may_infer and (affected := effects.affected(pairing, [edit.differences for edit in gathered])):
        inferred, unknown_shapes = shapes.compare_inferred(pairing, symbols, affected)
        findings += inferred
    edits = described(pairing, policy, findings.differences, gathered, policy.fails)
    return judge(pairing, policy, findings, edits, unknown_shapes)


def _with_folders(of_weights: Diff, old: Model, new: Model) -> Diff:
    """The weights of two folders may be in two formats. All else in them is compared as ever."""
    from protodump.analysis.configs.respelling import spelled_alike

    # A configuration that names no dtype implies that of the weights, so this comes before they are set aside.
    old, new = spelled_alike(old, new)
    rest = compare(_only_folder(old), _only_folder(new), of_weights.policy)
    return replace(
        of_weights,
        changes=of_weights.changes + rest.changes,
        not_compared=of_weights.not_compared + rest.not_compared,
        groups=of_weights.groups + rest.groups,
        ignored=of_weights.ignored + rest.ignored,
        warnings=list(dict.fromkeys(of_weights.warnings + rest.warnings)),
    )


def _only_folder(model: Model) -> Model:
    keys = set(map(data_key, model.files or ()))
    data = {key: value for key, value in model.remainder.items() if key in keys}
    folder = Model("folder", FOLDER_DIALECT, remainder=data, tokenizers=model.tokenizers, files=model.files)
    return replace(folder, label=model.label, source=model.source)


def _analysed(old: Model, new: Model) -> tuple[Analysis, Analysis, Findings]:
    (old, old_left_out), (new, new_left_out) = read_alike(old, new), read_alike(new, old)
    old, new = without_quantizing(old, new), without_quantizing(new, old)
    if old.files and new.files:
        from protodump.analysis.configs.buffers import without_computed_buffers

        old, new = without_computed_buffers(old, new), without_computed_buffers(new, old)
    reason = "the other side was recorded by an earlier release, which did not read this; record it again"
    parts = [*(("old", name) for name in old_left_out), *(("new", name) for name in new_left_out)]
    left_out = Findings(not_compared=[NotCompared(side, name, reason, Category.METADATA) for side, name in parts])
    return Analysis(old, beside=new), Analysis(new, beside=old), left_out


def _paired(old: Analysis, new: Analysis, policy: Policy) -> tuple[NodePairing, Findings, WeightPairs]:
    """Ignoring weights must not change the pairing. They stay unread only where they could not have a say in it."""
    progress.begin("Pairing nodes")
    if Category.WEIGHTS in policy.ignore and not (has_twin_weights(old) or has_twin_weights(new)):
        nodes = pair_nodes(old, new, read_large=False)
        wiring, weights = compare_wiring(nodes)
        if not wiring.differences and all(len(side.weights) == len(weights) for side in (old, new)):
            return nodes, wiring, weights
    nodes = pair_nodes(old, new, read_large=True)
    return nodes, *compare_wiring(nodes)


def _symbols(pairing: Pairing, annotated: list[shapes.Annotated]) -> Symbols:
    inner = [(each.old.type, each.new.type) for each in annotated if each.old and each.new]
    symbols = Symbols(pairing.old.ops.is_generated_symbol, interface.port_types(pairing), inner)
    symbols.equate(respellings(pairing, symbols.renamed))
    return symbols
