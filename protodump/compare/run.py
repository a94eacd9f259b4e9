"""The comparison, step by step."""

from protodump.base.errors import ProtodumpError
from protodump.base.progress import progress
from protodump.compare import effects, groups
from protodump.compare.changes import COSMETIC, Change, Edit
from protodump.compare.differences import interface, nodes, shapes
from protodump.compare.differences.constants import Constants
from protodump.compare.differences.findings import Findings, model_subject
from protodump.compare.differences.symbols import Symbols
from protodump.compare.differences.variables import compare_variables
from protodump.compare.normal import Side
from protodump.compare.pairing.models import pair_models
from protodump.compare.policy import Policy
from protodump.compare.result import Diff
from protodump.compare.rewrites import find_rewrites
from protodump.model.flow import Vertex
from protodump.model.graph import Model


def compare(old: Model, new: Model, policy: Policy) -> Diff:
    if old.dialect.name != new.dialect.name:
        raise ProtodumpError(
            f"{old.label} is from {old.dialect.name} and {new.label} from {new.dialect.name}, whose ops do not"
            " correspond; convert one to the other's framework, or compare their `protodump info`"
        )
    progress.begin("Pairing nodes")
    pairing = pair_models(Side(old), Side(new), read_large="weights" not in policy.ignore)
    findings = Findings(pairing, policy)
    constants = Constants(findings, nodes.compare_edges(findings))
    rewrites = find_rewrites(findings)
    edits = [Edit(each.changes, is_rewrite=any(c.kind != "rewired" for c in each.changes)) for each in rewrites]
    constants.pair_the_rest(rewrites)
    constants.compare(rewrites, edits)
    compare_variables(findings)
    progress.begin("Comparing nodes")
    nodes.compare_paired(findings)
    symbols = _compare_types(findings)
    taken = {change for edit in edits for change in edit.changes}
    reshapes = [change for change in findings.changes if effects.is_inner_shape(change)]
    rest = [change for change in findings.changes if change not in taken and not effects.is_inner_shape(change)]
    edits += [Edit([change]) for change in rest if change.category not in COSMETIC]
    edits += _explain_shapes(findings, symbols, edits, reshapes)
    edits += [
        Edit(found) for category in ("name", "metadata") if (found := [c for c in rest if c.category == category])
    ]
    return _apply_policy(findings, edits)


def _compare_types(findings: Findings) -> Symbols:
    symbols = Symbols(findings.pairing.old.dialect.is_generated_symbol)
    symbols.learn(interface.port_types(findings, findings.pairing.old.main))
    interface.Interface(findings, symbols).compare()
    annotated = list(shapes.annotations(findings))
    symbols.learn([(each.old.type, each.new.type) for each in annotated if each.old and each.new])
    for before, after in symbols.renamed.items():
        if before != after:
            nodes.rename(findings, model_subject(), before, after, "dimension")
    shapes.compare_declared(findings, symbols, annotated)
    return symbols


def _explain_shapes(findings: Findings, symbols: Symbols, edits: list[Edit], reshapes: list[Change]) -> list[Edit]:
    """Infer shapes if an edit may have moved any. Returns those that follow from no edit, as edits."""
    pairing = findings.pairing
    starts = effects.origins(pairing, edits)
    causes: dict[Vertex, Edit] = {}
    if starts and "shape" not in findings.policy.ignore:
        progress.begin("Inferring shapes")
        waits = [side.dialect.start_inference(side.model, side.flows) for side in (pairing.old, pairing.new)]
        affected = set(effects.causes(pairing, starts, set()))
        reshapes += shapes.compare_inferred(findings, symbols, (waits[0](), waits[1]()), affected)
    if starts and reshapes:
        causes = effects.causes(pairing, starts, {new for change in reshapes for _, new in change.sites if new})
    unexplained = []
    for change in reshapes:
        vertex = change.sites[0][1] if change.sites else None
        if vertex is not None and vertex in causes:
            causes[vertex].effects.append(change)
        else:
            unexplained.append(Edit([change]))
    return unexplained


def _apply_policy(findings: Findings, edits: list[Edit]) -> Diff:
    policy, kept = findings.policy, []
    for edit in edits:
        shown = [change for change in edit.changes if not policy.skips(change)]
        # What only follows from an ignored node or attribute is ignored with it.
        if not shown or (edit.is_rewrite and not (Edit(shown).ops("added") or Edit(shown).ops("removed"))):
            continue
        edit.changes = [change for change in shown if change.category not in policy.ignore]
        edit.effects = [each for each in edit.effects if "shape" not in policy.ignore and not policy.skips(each)]
        kept += [edit] if edit.changes else [Edit([effect]) for effect in edit.effects]
    folded = groups.fold(findings.pairing, kept)
    changes = [change for group in folded for edit in group.edits for change in (*edit.changes, *edit.effects)]
    found, left = (sum(c.category not in COSMETIC for c in each) for each in (findings.changes, changes))
    not_compared = list(dict.fromkeys(findings.not_compared))
    heeded = [each for each in not_compared if each.category not in policy.ignore]
    return Diff(
        changes,
        heeded,
        folded,
        policy,
        findings.pairing,
        ignored=found - left,
        unexamined=findings.unexamined + len(not_compared) - len(heeded),
        tolerated=findings.tolerated,
        weights_compared=findings.weights_compared,
        warnings=[*findings.pairing.old.model.warnings, *findings.pairing.new.model.warnings],
    )
