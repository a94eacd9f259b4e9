"""What each group of changes is called, and where it is. Every report takes its words from here."""

from collections import Counter
from typing import NamedTuple

from protodump.compare.changes import CATEGORIES, COSMETIC, Change, Edit, Group
from protodump.compare.result import Diff
from protodump.model.text import count_of
from protodump.reports.lines import Span
from protodump.reports.places import common_scope
from protodump.reports.values import listed, shown, transition

_SPELLED_OUT, _MOST_OPS = 9, 14
_NOUNS = {"attribute": "attributes", "shape": "shapes", "version": "versions", "other": "other fields", "name": "names"}


class Wording(NamedTuple):
    title: list[Span]
    places: list[str]
    details: list[list[Span]]

    @property
    def summary(self) -> str:
        return "".join(span.text for span in self.title)


def headline(diff: Diff) -> str:
    found = list(dict.fromkeys(change.category for change in diff.changes))
    verdict, fail_on = diff.verdict, diff.policy.fail_on
    substantial = [each for each in found if each not in COSMETIC or each in fail_on]
    nouns = listed([_NOUNS.get(each, each) for each in sorted(substantial, key=CATEGORIES.index)])
    if verdict == "same":
        cosmetic = listed([_NOUNS.get(each, each) for each in found])
        return f"Same, apart from {cosmetic}." if found else "Same."
    if verdict == "incomplete":
        rest = f"Of the rest, {nouns} changed, which is allowed." if nouns else "Nothing else differs."
        return f"Incomplete: {count_of(len({each.name for each in diff.not_compared}), 'part')} not compared. {rest}"
    if verdict == "allowed" and not nouns:
        return "Allowed: no change in what was compared" + (", beyond the tolerance." if diff.tolerated else ".")
    sentence = f"Different: {nouns}." if verdict == "different" else f"Allowed: {nouns} changed, which does not fail."
    if any(change.breaking for change in diff.changes):
        return f"{sentence} Old callers may break."
    if "interface" in found:
        return f"{sentence} Old callers still fit."
    if diff.pairing.old.model.graph is None or "interface" in diff.policy.ignore:
        return sentence
    is_whole = not (diff.ignored or diff.policy.ignore - COSMETIC)
    if is_whole and "weights" in found and not {"structure", "attribute", "shape"} & set(found):
        return f"{sentence} Same architecture."
    return f"{sentence} The interface is unchanged."


def describe(group: Group, full: bool) -> Wording:
    first = group.edits[0].changes[0]
    if group.edits[0].is_rewrite:
        return _rewrite(group)
    if group.category in COSMETIC:
        return Wording([Span(_cosmetic(group))], [], [])
    places = [place for edit in group.edits for place in _places(edit.changes[0])]
    if group.category == "weights":
        return Wording(_weights(first, len(group.edits)), places, [])
    if first.kind in ("added", "removed"):
        return _added_or_removed(group, places)
    if first.subject in ("input", "output") and first.kind != "rewired":
        what = f"{first.subject} {first.name}" if len(group.edits) == 1 else first.subject
        what = (
            f"{first.subject} renamed:"
            if first.kind == "renamed"
            else f"{what} {'' if first.field == 'type' else first.field}".strip() + ":"
        )
        warning = [Span("  breaking", "bold red")] if first.breaking else []
        title = [Span(what + " "), *transition(first.before, first.after, full), *warning]
        return Wording(title, places if len(group.edits) > 1 or first.graph else [], [])
    if first.subject == "value" and len({(repr(c.before), repr(c.after)) for c in group.changes}) > 1:
        return Wording([Span("inner shape changed, the first "), *transition(first.before, first.after)], places, [])
    if first.kind == "rewired":
        return _rewiring(group, places, full)
    if first.delta and "transposed" in first.delta:
        title = [Span("weight only transposed" if "changed" in first.delta else "weight transposed")]
        shapes = [Span(": "), *transition(first.before, first.after)] if len(group.edits) == 1 else []
        return Wording(title + shapes, places, [])
    return Wording([Span(_field(first) + " "), *transition(first.before, first.after, full)], places, [])


def _in_graph(change: Change, name: str) -> str:
    return f"{change.graph} > {name}" if change.graph and name else name or change.graph


def _places(change: Change) -> list[str]:
    if change.subject == "tensor" and change.category == "attribute" and change.used_by:
        return [_in_graph(change, user["name"]) for user in change.used_by]
    place = change.graph if change.subject == "model" else _in_graph(change, change.name)
    return [place] if place else []


def _field(change: Change) -> str:
    if change.subject == "node":
        return f"{change.thing['op']} {change.field}:"
    if change.subject == "tensor" and change.category == "attribute":
        uses = {(user["op"], user["input"]) for user in change.used_by or ()}
        if change.field == "dtype":
            return "constant cast:"
        if change.field == "value":
            return "{} input {}:".format(*uses.pop()) if len(uses) == 1 else "shared constant:" if uses else "constant:"
    if change.subject == "tensor" and change.field == "shape":
        return "weight shape:"
    return f"{change.field}:" if change.subject in ("model", "function") else f"{change.subject} {change.field}:"


def _ops(ops: list[str]) -> str:
    if len(ops) <= _SPELLED_OUT and not (len(ops) > 3 and len(set(ops)) == 1):
        return ", ".join(ops)
    counts = Counter(ops)
    is_varied = len(counts) > _SPELLED_OUT // 2
    named = counts.most_common(_MOST_OPS) if is_varied else list(counts.items())
    text = ", ".join(op if count == 1 else f"{count} {op}" for op, count in named)
    others = len(ops) - sum(count for _, count in named)
    return f"{len(ops):,} nodes ({text}{f' and {others:,} others' if others else ''})" if is_varied else text


def _rewrite(group: Group) -> Wording:
    removed, added = group.edits[0].ops("removed"), group.edits[0].ops("added")
    title = [Span(_ops(removed), "red"), Span(" → "), Span(_ops(added), "green")]
    if not removed or not added:
        title = [Span(f"added {_ops(added)}", "green")] if added else [Span(f"removed {_ops(removed)}", "red")]
    details = []
    # Small settings come and go with their nodes, and say nothing more.
    for kind in ("removed", "added"):
        stored = [c.constants[kind == "added"] for c in group.changes if c.subject == "tensor" and c.kind == kind]
        tensors = [each.tensor for each in stored if each and each.tensor.shape and each.tensor.dtype != "int64"]
        if any(len(tensor.shape) > 1 for tensor in tensors):
            values = count_of(sum(tensor.count for tensor in tensors), "value")
            details.append(f"{count_of(len(tensors), 'tensor')} {kind} ({values})")
    return Wording(
        title, [_rewrite_place(edit) for edit in group.edits], [[Span("with " + listed(details))]] if details else []
    )


def _rewrite_place(edit: Edit) -> str:
    nodes = [change for change in edit.changes if change.subject == "node"]
    own = [c for c in nodes if c.kind == "removed"] or [c for c in nodes if c.kind == "added"]
    scope = common_scope([change.name for change in own]) if len(own) > 1 else ""
    return _in_graph(own[-1], scope + "*" if scope else own[-1].name)


def _added_or_removed(group: Group, places: list[str]) -> Wording:
    first = group.edits[0].changes[0]
    style = "green" if first.kind == "added" else "red"
    warning = [Span("  breaking", "bold red")] if first.breaking else []
    if len(group.edits) > 1:
        return Wording([Span(f"{first.kind} {first.subject}", style), *warning], places, [])
    typed = first.after or first.before
    return Wording(
        [
            Span(f"{first.kind} {first.subject} {places[0] if places else ''}{f': {typed}' if typed else ''}", style),
            *warning,
        ],
        [],
        [],
    )


def _rewiring(group: Group, places: list[str], full: bool) -> Wording:
    first = group.edits[0].changes[0]
    what = first.thing.get("op", first.subject)
    verb = {"input order": "operands reordered", "inputs": "rewired"}.get(first.field or "", f"{first.field} changed")
    before, after = first.before, first.after
    if first.field == "inputs" and len(before) == len(after) and len(first.slots) == 1:
        slot = first.slots[0]
        before, after, verb = (before[slot], after[slot], f"input {slot} rewired" if first.subject == "node" else verb)
    if len(group.edits) == 1:
        return Wording([Span(f"{what} {verb}: "), *transition(before, after, full)], places, [])
    return Wording([Span(f"{what} {verb}")], places, [[Span("the first: "), *transition(before, after, full)]])


def _weights(first: Change, count: int) -> list[Span]:
    if first.delta and first.delta.get("dequantized"):
        return [Span("quantized" if first.field == "dtype" else "requantized"), Span(", and compared as real values")]
    if first.field == "dtype":
        return [Span("cast "), *transition(first.before, first.after)]
    return [Span("values changed")]


def _cosmetic(group: Group) -> str:
    changes = group.changes
    if group.category == "name":
        kinds = Counter(c.field if c.field in ("dimension", "graph name") else c.subject for c in changes)
        parts = [count_of(count, str(kind).removesuffix(" name")) for kind, count in kinds.items()]
        example = changes[0]
        return f"{listed(parts)} renamed" + (
            f": {shown(example.before)} → {shown(example.after)}" if len(changes) == 1 else ""
        )
    fields = Counter("op definitions" if (c.field or "").startswith("definition of") else c.field for c in changes)
    parts = [f"{field}" if count == 1 else f"{field} ({count:,})" for field, count in fields.most_common(4)]
    return ", ".join(parts) + (f" and {len(fields) - 4} more" if len(fields) > 4 else "")


def effects(group: Group) -> list[Span] | None:
    found = group.effects
    if not found:
        return None
    first = found[0]
    is_retyped = all(str(c.before).partition("[")[0] != str(c.after).partition("[")[0] for c in found)
    count = count_of(len(found), "inner dtype" if is_retyped else "inner shape")
    lead = f"{count} {'follows' if len(found) == 1 else 'follow'}: " if len(found) == 1 else f"{count} follow, from "
    return [Span(lead), *transition(first.before, first.after), Span(f" at {first.name}")]
