"""The words for a cause: where it is, what it computes with, and what changed there."""

from protodump.analysis.graph.flow import Vertex
from protodump.compare.changes.change import Edit, Group
from protodump.compare.changes.difference import Subject
from protodump.compare.changes.run_results import Baked, Cause, Error, Mismatch, Quantizing
from protodump.compare.diff import Diff
from protodump.compare.grouping.naming import nodes_of
from protodump.model.categories import Category
from protodump.reports import weights, wording
from protodump.reports.lines import Span
from protodump.reports.rewrites import ops_text, what_sets_apart, without_domains
from protodump.reports.values import arrow, percent

_SMALLEST_PERCENT = 1e-4
# A scale is badly calibrated if it clips this share of the values, or they span only this share of its levels.
_CLIPPED, _FEW_LEVELS = 0.01, 1 / 8
_FIGURES = {Mismatch.SHAPE: "shape", Mismatch.NON_FINITE: "NaN/Inf", Mismatch.REJECTED: "fails"}


def amount(ratio: float) -> str:
    """1.3%, or 2e-7"""
    if ratio >= _SMALLEST_PERCENT:
        return percent(ratio)
    return f"{ratio:.0e}".replace("e-0", "e-") if ratio else "0"


def figure(error: Error) -> str:
    return _FIGURES[error.mismatch] if error.mismatch else amount(error.size)


def main_node(cause: Cause) -> Vertex | None:
    """The new node to look at first: one with a change of its own, or else the last that was added."""
    changed = {new for change in cause.changes for _, new in change.sites}
    changed |= {user for change in cause.changes if change.link for user in change.link.new.users}
    changed = changed.intersection(cause.new) or {new for edit in cause.edits for new in nodes_of(edit.changes)[1]}
    return next((each for each in reversed(cause.new) if each in changed), cause.new[-1] if cause.new else None)


def place(cause: Cause) -> str:
    node = main_node(cause)
    if cause.source:
        return cause.short_layer or "forward"
    return cause.short_layer or (node.name if node else "a constant output")


def new_ops(cause: Cause) -> str:
    return ops_text(without_domains([each.op for each in cause.new], []))


def title(cause: Cause) -> list[Span]:
    """MatMul, Softmax, MatMul → Attention (Attention_1)"""
    if source := cause.source:
        return [Span(f"{source.file}:{source.line}", "dim"), Span("  "), Span(source.code, "bold")]
    return _ops_title(cause)


def _ops_title(cause: Cause) -> list[Span]:
    before, after = ([each.op for each in nodes] for nodes in (cause.old, cause.new))
    old, new = ops_text(without_domains(before, after)), ops_text(without_domains(after, before))
    if before == after:
        spans = [Span(new)]
    elif before and after:
        spans = arrow(old, new)
    else:
        spans = [Span(f"added {new}", "green")]
    node = main_node(cause)
    return spans + ([Span(f" ({node.name})", "dim")] if node and node.name != place(cause) else [])


def details(diff: Diff, cause: Cause) -> list[list[Span]]:
    """What the static diff found in its nodes."""
    found = [_ops_title(cause)] if cause.source else []
    if cause.rejection:
        found.append([Span(f"It cannot run: {cause.rejection}.")])
    if cause.explained is not None:
        found.append([Span(f"Rounding explains at most {amount(cause.explained)} here.")])
    found += [[Span(_baked_text(baked), "bold yellow")] for baked in cause.baked]
    if cause.error.mismatch == Mismatch.SHAPE and len(set(cause.types)) > 1:
        found.append(arrow(*map(str, cause.types)))
    if rounded := cause.quantizing:
        fault = calibration_fault(rounded)
        found.append([Span(fault, "bold yellow")] if fault else [Span(f"activation scale {rounded.scale:.4g}")])
    groups = {edit: group for group in diff.groups for edit in group.edits if edit in cause.edits}
    found += [[Span(text, "bold yellow")] for edit, group in groups.items() for text in what_sets_apart(group, edit)]
    for edit in cause.edits:
        if edit.first.graph:
            said = wording.describe(Group(edit.first.category, [edit]), full=False)
            found.append([*said.title, Span(f" in {edit.first.graph}")])
    tensors = [each for each in cause.changes if (each.category, each.subject) == (Category.WEIGHTS, Subject.TENSOR)]
    for change in cause.changes:
        if change not in tensors and not change.is_added_or_removed:
            said = wording.describe(Group(change.category, [Edit([change])]), full=False)
            found.append(said.title + ([Span(f" in {change.graph}")] if change.graph else []))
    for change in weights.ranked(tensors):
        size = f" by {weights.figure(change).strip()}" if weights.is_ranked(change) else ""
        found.append([Span(weights.name_of(change), "bold"), Span(f" changed{size}: "), *weights.movement(change)])
    return found


def calibration_fault(rounded: Quantizing) -> str:
    """Empty if its scale suits its values."""
    scale = f"activation scale {rounded.scale:.4g}"
    if rounded.clipped >= _CLIPPED:
        reach = f"which cuts off at {rounded.limit:.3g} values that reach {rounded.reach:.3g}"
        return f"{percent(rounded.clipped)} of these values are clipped by {scale}, {reach}"
    if rounded.spanned <= _FEW_LEVELS * rounded.levels:
        reach = f"is for values up to {rounded.limit:.3g}, and they reach {rounded.reach:.3g}"
        return f"these values use {rounded.used:,} of {rounded.levels:,} levels: {scale} {reach}"
    return ""


def _baked_text(baked: Baked) -> str:
    value = baked.value if isinstance(baked.value, list) else f"{baked.value:.6g}"
    return f"The export has {baked.name or 'the constant'} {value} here ({baked.node})."
