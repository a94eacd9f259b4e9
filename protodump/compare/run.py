"""The comparison, step by step."""

from protodump.analysis.analysis import Analysis
from protodump.base.errors import ProtodumpError
from protodump.base.progress import progress
from protodump.compare import effects, groups
from protodump.compare.changes import Group
from protodump.compare.differences import interface, shapes
from protodump.compare.differences.findings import Findings
from protodump.compare.differences.nodes import compare_nodes
from protodump.compare.differences.symbols import Symbols
from protodump.compare.differences.weights import compare_weights
from protodump.compare.differences.wiring import compare_wiring
from protodump.compare.edits import gather_edits
from protodump.compare.pairing.models import pair_nodes
from protodump.compare.pairing.result import Pairing
from protodump.compare.pairing.weights import pair_weights
from protodump.compare.policy.rules import Policy
from protodump.compare.result import Diff
from protodump.compare.rewrites import find_rewrites
from protodump.model.categories import COSMETIC, Category
from protodump.model.graph import Model


def compare(old: Model, new: Model, policy: Policy) -> Diff:
    _refuse_two_frameworks(old, new)
    progress.begin("Pairing nodes")
    nodes = pair_nodes(Analysis(old), Analysis(new), read_large=Category.WEIGHTS not in policy.ignore)
    wiring, weights_at_same_input = compare_wiring(nodes)
    rewrites = find_rewrites(nodes, wiring.changes)
    pairing = pair_weights(nodes, weights_at_same_input, [(each.old_weights, each.new_weights) for each in rewrites])

    findings = wiring + compare_weights(pairing, policy)
    progress.begin("Comparing nodes")
    annotated = shapes.annotations(pairing)
    symbols = _symbols(pairing, annotated)
    findings += compare_nodes(pairing)
    findings += interface.compare_interface(pairing, symbols)
    findings += shapes.compare_declared(symbols, annotated)

    edits = gather_edits(rewrites, findings.changes)
    if Category.SHAPE not in policy.ignore and (affected := effects.affected(pairing, edits)):
        findings += shapes.compare_inferred(pairing, symbols, affected)
    edits = effects.with_effects(pairing, edits, [change for change in findings.changes if change.is_inner_shape])
    return _judged(pairing, policy, findings, groups.fold(pairing, policy.kept(edits)))


def _refuse_two_frameworks(old: Model, new: Model) -> None:
    if old.dialect.name != new.dialect.name:
        raise ProtodumpError(
            f"{old.label} is from {old.dialect.name} and {new.label} from {new.dialect.name}, whose ops do not"
            " correspond; convert one to the other's framework, or compare their `protodump info`"
        )


def _symbols(pairing: Pairing, annotated: list[shapes.Annotated]) -> Symbols:
    inner = [(each.old.type, each.new.type) for each in annotated if each.old and each.new]
    return Symbols(pairing.old.ops.is_generated_symbol, interface.port_types(pairing), inner)


def _judged(pairing: Pairing, policy: Policy, findings: Findings, kept: list[Group]) -> Diff:
    changes = [change for group in kept for edit in group.edits for change in (*edit.changes, *edit.effects)]
    found, left = (sum(change.category not in COSMETIC for change in each) for each in (findings.changes, changes))
    all_not_compared = list(dict.fromkeys(findings.not_compared))
    not_compared = [each for each in all_not_compared if each.category not in policy.ignore]
    return Diff(
        changes,
        not_compared,
        kept,
        policy,
        pairing,
        ignored=found - left,
        unexamined=findings.unexamined + len(all_not_compared) - len(not_compared),
        tolerated=findings.tolerated,
        weights_compared=findings.weights_compared,
        warnings=[*pairing.old.model.warnings, *pairing.new.model.warnings],
    )
