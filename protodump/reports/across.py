"""The words for a comparison of two formats, of which only the weights can be compared."""

from typing import Any

from protodump.analysis.graph.step import MOVED
from protodump.compare.changes.difference import Subject
from protodump.compare.diff import Across, Diff, LeftOver, Verdict
from protodump.model import places
from protodump.model.categories import Category
from protodump.model.text import count_of
from protodump.reports.lines import Line, Span, wrap
from protodump.reports.values import listed, percent

_MOST_NAMED = 5


def verdict(diff: Diff, found: Across) -> str:
    formats = [each.model.snapshot_of or each.model.format for each in (diff.pairing.old, diff.pairing.new)]
    scope = f"Only the weights were compared ({' against '.join(formats)})."
    are_folders = all(side.model.files is not None for side in (diff.pairing.old, diff.pairing.new))
    if are_folders:
        scope = f"The weights are in two formats ({' against '.join(formats)}). {_rest_of_folders(diff)}"
    changed = sum(each.category == Category.WEIGHTS for each in diff.changes)
    if Category.WEIGHTS in diff.policy.ignore and not diff.policy.has_bounds:
        if are_folders:
            return f"{diff.verdict.capitalize()}: the weights were ignored. {_rest_of_folders(diff)}"
        return f"{diff.verdict.capitalize()}: two formats have only their weights to compare, and those were ignored."
    if found.are_unrelated:
        what = "under half of the weights could be paired"
    elif changed:
        what = f"{count_of(changed, 'weight')} {'differs' if changed == 1 else 'differ'}"
    elif resized := sum(each.subject == Subject.TENSOR for each in diff.changes):
        what = f"{count_of(resized, 'weight')} {'has' if resized == 1 else 'have'} another shape"
    elif diff.verdict == Verdict.INCOMPLETE:
        what = (
            "no weight differs, but not all could be compared"
            if Category.WEIGHTS in diff.policy.fail_on or diff.policy.has_bounds
            else "no weight differs"
        )
    else:
        what = "the weights agree" + " within the tolerance" * bool(diff.tolerated)
        what += f", with {count_of(len(found.left_over), 'tensor')} left over" * bool(found.left_over)
    is_excused = diff.verdict == Verdict.ALLOWED and (changed or found.are_unrelated)
    return f"{diff.verdict.capitalize()}: {what}{', which does not fail' if is_excused else ''}. {scope}"


def _rest_of_folders(diff: Diff) -> str:
    nouns = {Category.TOKENIZER: "the tokenizer", Category.OTHER: "other files"}
    changed = [noun for category, noun in nouns.items() if any(change.category == category for change in diff.changes)]
    return f"Beside them, {listed(changed)} changed." if changed else "Nothing beside them changed."


def agreement(diff: Diff, found: Across) -> str:
    """all 30 weights are equal (22 transposed)"""
    agreeing, total = found.agreeing.total(), diff.weights_compared
    if not agreeing:
        return ""
    is_rounded = any(link.allows_rounding for link, agrees in diff.followed.items() if agrees)
    how = "equal up to rounding" if is_rounded else "equal"
    which = (
        f"{agreeing:,} of {total:,} weights"
        if agreeing < total
        else f"all {total:,} weights"
        if total > 1
        else "1 weight"
    )
    steps = listed([f"{count:,} {step.words}" for step, count in found.agreeing.most_common() if step is not MOVED])
    return f"{which} {'is' if agreeing == 1 else 'are'} {how}" + (f" ({steps})" if steps else "")


def left_over_texts(found: Across, full: bool) -> list[str]:
    """only in the old: pooler.dense.bias, pooler.dense.weight (2 tensors, 0.65% of its values)"""
    texts = []
    for side in ("old", "new"):
        own = sorted(
            (each for each in found.left_over if each.side == side), key=lambda each: (each.passes, -each.values)
        )
        names = places.fold([each.label for each in own])
        shown = names if full else names[:_MOST_NAMED]
        more = f" and {len(names) - len(shown):,} more" if names[len(shown) :] else ""
        size = f"{count_of(len(own), 'tensor')}, {percent(sum(each.share for each in own))} of its values"
        texts += [f"only in the {side}: {', '.join(shown)}{more} ({size})"] if own else []
    return texts + list(dict.fromkeys(each.reason for each in found.left_over if not each.passes))


def left_over_title(found: Across) -> list[Span]:
    passes = all(each.passes for each in found.left_over)
    return [Span("Left over", "bold"), Span(" (allowed)", "dim") if passes else Span(" (not compared)", "bold yellow")]


def left_over_lines(found: Across, width: int, full: bool) -> list[Line]:
    lines = [line for text in left_over_texts(found, full) for line in wrap([Span(text)], width, "  ", "    ")]
    return [left_over_title(found), *lines] if lines else []


def data(found: Across) -> dict[str, Any]:
    steps = {step.words: count for step, count in found.agreeing.items()}
    return {"agreeing": steps, "left_over": [_left_over_data(each) for each in found.left_over]}


def _left_over_data(part: LeftOver) -> dict[str, Any]:
    return {"side": part.side, "name": part.name, "values": part.values, "passes": part.passes}
