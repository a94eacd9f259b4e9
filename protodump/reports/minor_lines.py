"""One line for many edits: the minor ones of a sort, or those for which a report has no room."""

from collections import Counter

from protodump.compare.changes.change import Change, Group, Minor
from protodump.compare.changes.difference import Kind, Subject
from protodump.model.text import count_of, first_few
from protodump.reports.rewrites import shared_settings, without_domains
from protodump.reports.values import listed

# Fewer than this are no longer than their summary, and may be the very edit that somebody made.
_LEAST_SUMMED_UP = {Minor.PLUMBING: 4, Minor.CASTS: 1, Minor.OPERANDS: 2, Minor.OPSETS: 2}
_MOST_OPS = _MOST_SETTINGS = 16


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


def left_out_line(groups: list[Group], is_all: bool) -> str:
    """and 36 more edits of 4 kinds, in all 36 MatMul removed; 72 Mul and 36 MatMulInteger added"""
    edits = [edit for group in groups for edit in group.edits]
    start = count_of(len(edits), "edit") if is_all else f"and {count_of(len(edits), 'more edit')}"
    removed, added = ([op for edit in edits for op in edit.ops(kind)] for kind in (Kind.REMOVED, Kind.ADDED))
    old, new = Counter(without_domains(removed, added)), Counter(without_domains(added, removed))
    text = f"{start} of {count_of(len(groups), 'kind')}"
    # With these sums and settings, a wrong op or number in one layer still shows.
    sums = [f"{_ops(ops)} {verb}" for verb, ops in (("removed", old - new), ("added", new - old)) if ops]
    rewrites = [group for group in groups if group.edits[0].is_rewrite]
    settings = list(dict.fromkeys(setting for group in rewrites for setting in shared_settings(group)))
    if not (sums or settings):
        return f"{text}; --full lists them"
    if sums:
        text += f", in all {'; '.join(sums)}"
    return f"{text}, with {first_few(settings, _MOST_SETTINGS)}" if settings else text


def _ops(counts: Counter[str]) -> str:
    commonest = [f"{count:,} {op}" for op, count in counts.most_common(_MOST_OPS)]
    others = sum(count for _, count in counts.most_common()[_MOST_OPS:])
    return listed([*commonest, count_of(others, "other")] if others else commonest)
