"""The words for a node that learned something else: a classical model's, or one whose scale was calibrated."""

import math

from protodump.compare.changes.change import Change, Group
from protodump.compare.deltas import NumbersMoved, TreesChanged
from protodump.model.text import and_more, count_of
from protodump.reports.lines import Line, Span
from protodump.reports.phrases import Wording, in_graph
from protodump.reports.values import listed, percent, transition
from protodump.reports.weights import movement

_MOST_NODES = 6


def learned_attributes(group: Group, full: bool) -> Wording:
    """TreeEnsembleClassifier: 10 → 11 trees, 214 → 237 nodes, 8 features"""
    if len(group.edits) > 1:
        return _recalibration(group, full)
    first = group.first
    op, place = first.thing["op"].rpartition(":")[2], [in_graph(first, first.place.label or first.name)]
    trees = next((each.delta for each in group.changes if isinstance(each.delta, TreesChanged)), None)
    if trees is None:
        title = f"{op} {listed([f'{each.field}' for each in group.changes])}"
        return Wording([Span(title)], place, [_attribute(each) for each in group.changes])
    sizes = [_count(noun, *getattr(trees, f"{noun}s")) for noun in ("tree", "node", "feature")]
    return Wording(
        [Span(f"{op}: {', '.join(sizes)}")], place, _within_trees(trees) or [*map(_attribute, group.changes)]
    )


def _recalibration(group: Group, full: bool) -> Wording:
    """Nodes that each learned a number or two, such as the scale of their output. The furthest moved come first."""
    edits = sorted(group.edits, key=lambda edit: -max(map(_factor, edit.changes)))
    lines: list[Line] = []
    shown_edits = edits if full else edits[:_MOST_NODES]
    for edit in shown_edits:
        moves = (
            span
            for each in edit.changes
            for span in (Span(", "), Span(f"{each.field} "), *transition(each.before, each.after))
        )
        lines.append([Span(f"{in_graph(edit.first, edit.first.place.label or edit.first.name)}: "), *list(moves)[1:]])
    if len(lines) < len(edits):
        lines.append([Span(f"{and_more(len(edits) - len(lines))}; --full lists them")])
    return Wording([Span(f"{listed(sorted({f'{each.field}' for each in group.changes}))} changed")], [], lines)


def _factor(change: Change) -> float:
    sizes = sorted(abs(each) for each in (change.before, change.after) if isinstance(each, float))
    if len(sizes) < 2:
        return 1.0
    return sizes[1] / sizes[0] if sizes[0] > 0 else math.inf


def _attribute(change: Change) -> Line:
    if isinstance(change.delta, NumbersMoved):
        return [Span(f"{change.field} by {percent(change.delta.relative_l2)}: "), *movement(change)]
    return [Span(f"{change.field}: "), *transition(change.before, change.after)]


def _count(noun: str, old: int, new: int) -> str:
    return count_of(new, noun) if old == new else f"{old:,} → {count_of(new, noun)}"


def _within_trees(delta: TreesChanged) -> list[Line]:
    parts = [f"{count_of(delta.regrown_trees, 'tree')} grown anew"] if delta.regrown_trees else []
    if delta.moved_thresholds:
        parts.append(f"{count_of(delta.moved_thresholds, 'threshold')} moved")
    if not parts and (delta.changed_leaves or delta.trees[0] != delta.trees[1]):
        parts = ["the old splits are kept" if delta.trees[0] <= delta.trees[1] else "the other trees keep their splits"]
    if delta.changed_leaves:
        parts.append(f"{count_of(delta.changed_leaves, 'leaf', 'leaves')} changed in value")
    lines = [[Span("; ".join(parts))]] if parts else []
    if delta.first_thresholds:
        where = f"tree {delta.first_tree}, node {delta.first_node}, feature {delta.first_feature}: "
        lines.append(
            [
                Span(where if delta.moved_thresholds == 1 else f"the first in {where}"),
                *transition(delta.first_thresholds[0], delta.first_thresholds[1]),
            ]
        )
    return lines
