"""The words for a classical model's node that learned something else."""

from protodump.compare.changes import Change, Group
from protodump.compare.deltas import NumbersMoved, TreesChanged
from protodump.model.text import count_of
from protodump.reports.lines import Line, Span
from protodump.reports.phrases import Wording, in_graph
from protodump.reports.values import listed, percent, transition
from protodump.reports.weights import movement


def learned_attributes(group: Group) -> Wording:
    """TreeEnsembleClassifier: 10 → 11 trees, 214 → 237 nodes, 8 features"""
    first = group.first
    op, place = first.thing["op"].rpartition(":")[2], [in_graph(first, first.label or first.name)]
    trees = next((each.delta for each in group.changes if isinstance(each.delta, TreesChanged)), None)
    if trees is None:
        title = f"{op} {listed([f'{each.field}' for each in group.changes])}"
        return Wording([Span(title)], place, [_attribute(each) for each in group.changes])
    sizes = [_count(noun, *getattr(trees, f"{noun}s")) for noun in ("tree", "node", "feature")]
    return Wording(
        [Span(f"{op}: {', '.join(sizes)}")], place, _within_trees(trees) or [*map(_attribute, group.changes)]
    )


def _attribute(change: Change) -> Line:
    if isinstance(change.delta, NumbersMoved):
        return [Span(f"{change.field} by {percent(change.delta.relative_l2)}: "), *movement(change)]
    return [Span(f"{change.field}: "), *transition(change.before, change.after)]


def _count(noun: str, old: int, new: int) -> str:
    return count_of(new, noun) if old == new else f"{old:,} → {count_of(new, noun)}"


def _within_trees(delta: TreesChanged) -> list[Line]:
    parts = [f"{count_of(delta.regrown_trees, 'tree')} grown anew"] if delta.regrown_trees else []
    parts += [f"{count_of(delta.moved_thresholds, 'threshold')} moved"] if delta.moved_thresholds else []
    if not parts and (delta.changed_leaves or delta.trees[0] != delta.trees[1]):
        parts = ["the old splits are kept" if delta.trees[0] <= delta.trees[1] else "the other trees keep their splits"]
    parts += [f"{count_of(delta.changed_leaves, 'leaf', 'leaves')} changed in value"] if delta.changed_leaves else []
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
