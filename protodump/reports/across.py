"""The words for a comparison of two formats."""

import re
import shlex
from typing import Any

from protodump.analysis.graph.step import MOVED
from protodump.compare.changes.change import Change
from protodump.compare.changes.difference import Subject
from protodump.compare.deltas import is_rounding
from protodump.compare.diff import Across, Checked, Diff, LeftOver, Verdict
from protodump.model import places
from protodump.model.categories import Category
from protodump.model.text import and_more, count_of, first_few
from protodump.reports.lines import Line, Span, wrap
from protodump.reports.values import listed, percent
from protodump.reports.within_bounds import limit_of

_MOST_NAMED = 5


def verdict(diff: Diff, found: Across) -> str:
    changes = [change for change in diff.changes if change.subject == Subject.TENSOR]
    what, beside = _differences(changes, found), _beside_weights(diff)
    if changes and not any(change.fails for change in changes):
        what += ", which does not fail"
    elif changes and all(is_rounding(change.delta) for change in changes) and not diff.policy.has_bounds:
        what += ", which `--max-error rounding` allows"
    what = "; ".join(filter(None, [beside, what])) or _no_difference(diff, found)
    if any(change.category == Category.OUTPUTS for change in diff.changes):
        what = f"outputs; {what}"
    return f"{diff.verdict.capitalize()}: {what}. {_scope(diff, found)}"


def _scope(diff: Diff, found: Across) -> str:
    sides = diff.pairing.old.model, diff.pairing.new.model
    formats = " against ".join(model.snapshot_of or model.format for model in sides)
    if diff.run and diff.run.outputs:
        return f"The {listed([*found.checked, 'outputs'])} were compared ({formats})."
    if not found.checked:
        return f"Nothing was compared ({formats})."
    start = "The" if len(found.checked) == len(Checked) else "Only the"
    verb = "was" if found.checked == [Checked.TOKENIZER] else "were"
    return f"{start} {listed(list(found.checked))} {verb} compared ({formats})."


def _beside_weights(diff: Diff) -> str:
    settings = [change for change in diff.changes if change.category == Category.OTHER]
    of_tokenizer = [change for change in diff.changes if change.category == Category.TOKENIZER]
    faults = []
    if settings:
        faults.append(f"{count_of(len(settings), 'setting')} {'differ' if settings[1:] else 'differs'}")
    if of_tokenizer:
        faults.append("the tokenizer differs")
    if faults and not any(change.fails for change in settings + of_tokenizer):
        return f"{listed(faults)}, which does not fail"
    return listed(faults)


def _differences(changes: list[Change], found: Across) -> str:
    missing = sum(change.is_added_or_removed for change in changes)
    if missing and found.are_unrelated:
        return "under half of the weights could be paired"
    moved = [change for change in changes if change.category == Category.WEIGHTS]
    rounded = sum(is_rounding(change.delta) for change in moved)
    differing = len(moved) - rounded
    counts = {
        ("differs", "differ"): differing,
        ("has another shape", "have another shape"): len(changes) - len(moved) - missing,
        ("has no partner", "have no partner"): missing,
        ("differs only by rounding", "differ only by rounding"): rounded,
    }
    return listed([f"{count_of(count, 'weight')} {verbs[count > 1]}" for verbs, count in counts.items() if count])


def _no_difference(diff: Diff, found: Across) -> str:
    if Category.WEIGHTS in diff.policy.ignore and not diff.policy.has_bounds:
        return "the weights were ignored"
    if not found.checked:
        return "the rules for converting this architecture are not known"
    if diff.verdict == Verdict.INCOMPLETE:
        is_asked_for = Category.WEIGHTS in diff.policy.fail_on or diff.policy.has_bounds
        return "no weight differs, but not all could be compared" if is_asked_for else "no weight differs"
    what = "the weights agree"
    if diff.tolerated:
        what += f" within {limit_of(diff)}"
    if found.left_over:
        what += f", with {count_of(len(found.left_over), 'tensor')} left over"
    return what


def agreement(diff: Diff, found: Across) -> str:
    """all 30 weights are equal (22 transposed)"""
    agreeing, total = found.agreeing.total(), diff.weights_compared
    if not agreeing:
        return ""
    is_rounded = any(link.allows_rounding for link, agrees in diff.followed.items() if agrees)
    how = "equal up to rounding" if is_rounded else "equal"
    which = f"all {total:,} weights" if total > 1 else "1 weight"
    if agreeing < total:
        which = f"{agreeing:,} of {total:,} weights"
    steps = listed([f"{count:,} {step.words}" for step, count in found.agreeing.most_common() if step is not MOVED])
    return f"{which} {'is' if agreeing == 1 else 'are'} {how}" + (f" ({steps})" if steps else "")


def left_over_texts(diff: Diff, found: Across, full: bool) -> list[str]:
    """only in the old: pooler.dense.{bias,weight} (2 tensors, 0.65% of its values): a pooler, for which ..."""
    groups: dict[tuple[str, str], list[LeftOver]] = {}
    for part in sorted(found.left_over, key=lambda part: (part.passes, part.side != "old", -part.values)):
        groups.setdefault((part.side, part.reason), []).append(part)
    texts = []
    for (side, reason), parts in groups.items():
        names = first_few(places.fold([part.label for part in parts]), None if full else _MOST_NAMED)
        size = f"{count_of(len(parts), 'tensor')}, {percent(sum(part.share for part in parts))} of its values"
        texts.append(f"only in the {side}: {names} ({size}): {reason}".removesuffix(": "))
    missing = [change.name for change in diff.changes if change.is_added_or_removed and any(change.weights)]
    if missing and not found.are_unrelated:
        texts.append(f"if that is meant, add {_flags_that_allow(missing, diff)}")
    return texts


def _flags_that_allow(names: list[str], diff: Diff) -> str:
    """With a pattern for those that share a start, unless it would cover a weight that has a partner."""
    paired = {weight.name for pair in diff.pairing.weights for weight in pair}
    taken = {name[: dot.end()] for name in paired for dot in re.finditer(r"[./]", name)}
    patterns: dict[str, list[str]] = {}
    for name in names:
        starts = (name[: dot.end()] for dot in re.finditer(r"[./]", name))
        patterns.setdefault(next((start for start in starts if start not in taken), name), []).append(name)
    literal = [_literally(own[0]) if len(own) == 1 else _literally(start) + "*" for start, own in patterns.items()]
    flags = " ".join(f"--ignore-tensor {shlex.quote(pattern)}" for pattern in literal[:_MOST_NAMED])
    return flags if len(literal) <= _MOST_NAMED else f"{flags} {and_more(len(literal) - _MOST_NAMED)}"


def _literally(name: str) -> str:
    return re.sub(r"[*{}!]", "?", name)


def left_over_title(diff: Diff, found: Across) -> list[Span]:
    missing = [change for change in diff.changes if change.is_added_or_removed and any(change.weights)]
    if any(change.fails for change in missing):
        return [Span("Left over", "bold"), Span(" (fails)", "bold red")]
    if missing or all(part.passes for part in found.left_over):
        return [Span("Left over", "bold"), Span(" (allowed)", "dim")]
    return [Span("Left over", "bold"), Span(" (not compared)", "bold yellow")]


def left_over_lines(diff: Diff, found: Across, width: int, full: bool) -> list[Line]:
    lines = [line for text in left_over_texts(diff, found, full) for line in wrap([Span(text)], width, "  ", "    ")]
    return [left_over_title(diff, found), *lines] if lines else []


def data(found: Across) -> dict[str, Any]:
    steps = {step.words: count for step, count in found.agreeing.items()}
    return {
        "checked": found.checked,
        "agreeing": steps,
        "left_over": [_left_over_data(each) for each in found.left_over],
    }


def _left_over_data(part: LeftOver) -> dict[str, Any]:
    return {"side": part.side, "name": part.weight.name, "values": part.values, "passes": part.passes} | (
        {"reason": part.reason} if part.reason else {}
    )
