"""The words for tensors that a file of weights gains, loses or renames."""

from protodump.compare.changes.change import Group
from protodump.compare.changes.difference import Kind
from protodump.compare.grouping.naming import renaming
from protodump.model import places
from protodump.model.text import count_of
from protodump.reports.lines import Span
from protodump.reports.phrases import Wording
from protodump.reports.values import arrow

_MOST_NAMED = 6


def tensor_names(group: Group) -> Wording:
    first = group.first
    said = _renamed(group) if first.kind == Kind.RENAMED else _added_or_removed(group)
    if first.breaking:
        said.title.append(Span("  breaking", "bold red"))
    said.has_count = True
    return said


def _renamed(group: Group) -> Wording:
    """all names gain the prefix module."""
    first = group.first
    before, after, is_prefix = renaming(first.before, first.after)
    if len(group.edits) == 1:
        return Wording([Span("renamed: "), *arrow(first.before, first.after)])
    which = f"all {len(group.edits):,} names" if group.is_all else count_of(len(group.edits), "name")
    if is_prefix and not (before and after):
        return Wording(
            [Span(f"{which} {'gain' if after else 'lose'} the prefix "), Span(f"{after or before}.", "bold")]
        )
    return Wording([Span(f"{which} renamed: "), *arrow(before or "(nothing)", after or "(nothing)")])


def _added_or_removed(group: Group) -> Wording:
    """model/layers.1 removed (9 tensors, 10,304 parameters)"""
    first = group.first
    style = "green" if first.kind == Kind.ADDED else "red"
    if len(group.edits) == 1:
        return Wording([Span(f"{first.name} {first.kind}", style), Span(f": {first.after or first.before}")])
    count = sum(weight.tensor.count for change in group.changes for weight in change.weights if weight)
    sizes = f"{count_of(len(group.edits), 'tensor')}, {count_of(count, 'parameter')}"
    names = places.fold([each.place.label or each.name for each in group.changes])
    if len(names) > _MOST_NAMED:
        return Wording(
            [Span(f"{first.kind} {sizes}", style)], [each.place.label or each.name for each in group.changes]
        )
    return Wording([Span(f"{', '.join(names)} {first.kind}", style), Span(f" ({sizes})")])
