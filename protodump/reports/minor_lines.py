"""One line for all the minor edits of a sort."""

from collections import Counter

from protodump.compare.changes.change import Change, Group, Minor
from protodump.compare.changes.difference import Kind, Subject
from protodump.model.text import count_of
from protodump.reports.values import listed

# Fewer than this are no longer than their summary, and may be the very edit that somebody made.
_LEAST_SUMMED_UP = {Minor.PLUMBING: 4, Minor.CASTS: 1, Minor.OPERANDS: 2, Minor.OPSETS: 2}


def summed_up(groups: list[Group]) -> dict[Minor, list[Group]]:
    """The sorts that get one line, each with its groups."""
    found: dict[Minor, list[Group]] = {}
    for group in groups:
        if group.minor:
            found.setdefault(group.minor, []).append(group)
    is_crowded = sum(not group.minor for group in groups) > 2
    return {sort: found[sort] for sort in Minor if sort in found and (is_crowded or _are_many(sort, found[sort]))}


def _are_many(sort: Minor, groups: list[Group]) -> bool:
    return sum(len(each.edits) for each in groups) >= _LEAST_SUMMED_UP[sort]


def _verb(change: Change) -> str:
    if change.before is None:
        return "added"
    return "removed" if change.after is None else "changed"


def minor_line(sort: Minor, groups: list[Group]) -> str:
    changes = [change for group in groups for change in group.changes]
    edits = [edit for group in groups for edit in group.edits]
    if sort == Minor.OPSETS:
        verbs = Counter(map(_verb, changes))
        return f"{sort}: " + listed([f"{count:,} {verb}" for verb, count in verbs.items()])
    if sort == Minor.OPERANDS:
        ops = Counter(each.thing["op"] for each in changes)
        return "operands reordered, which commute: " + listed([f"{count:,} {op}" for op, count in ops.items()])
    nodes = Counter(each.kind for each in changes if each.subject == Subject.NODE and each.is_added_or_removed)
    parts = [f"{count_of(nodes[kind], 'node')} {kind}" for kind in (Kind.REMOVED, Kind.ADDED) if nodes[kind]]
    others = Counter(edit.first.kind for edit in edits if not edit.is_rewrite)
    if others[Kind.REWIRED]:
        parts.append(f"{count_of(others[Kind.REWIRED], 'node')} rewired")
    verbs_of_settings = (Kind.CHANGED, Kind.REMOVED, Kind.ADDED)
    parts += [f"{count_of(others[kind], 'setting')} {kind}" for kind in verbs_of_settings if others[kind]]
    return f"{sort}: {', '.join(parts)}"
