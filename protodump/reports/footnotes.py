"""The last lines of a report: what agreed or was passed over, and the totals."""

from typing import TYPE_CHECKING

from protodump.analysis.graph.step import FACTORS_MOVED, FOLDED, KINDS, MOVED, TRANSPOSED, Step
from protodump.compare.changes.difference import Aspect, Kind, Subject
from protodump.compare.deltas import Resized
from protodump.compare.diff import Diff, Verdict
from protodump.compare.weights.links import Link
from protodump.model.categories import COSMETIC, Category
from protodump.model.text import count_of, first_few, size_text
from protodump.reports import across
from protodump.reports.within_bounds import tolerated_text

if TYPE_CHECKING:
    from protodump.analysis.weights.form import Form

_MOST_NAMED = 3
_LONE_TENSOR = Category.INTERFACE, Subject.TENSOR


def footnotes(diff: Diff) -> list[str]:
    followed = across.agreement(diff, diff.across) if diff.across else "; ".join(_followed(diff))
    totals = "" if diff.verdict == Verdict.SAME or diff.has_module else _totals(diff)
    sentences = ["; ".join(_passed_over(diff)), followed, totals]
    return [each[:1].upper() + each[1:] + "." for each in sentences if each]


def _passed_over(diff: Diff) -> list[str]:
    notes = []
    if diff.tolerated:
        notes.append(tolerated_text(diff))
    if diff.ignored:
        notes.append(f"{count_of(diff.ignored, 'change')} ignored")
    if diff.unexamined:
        notes.append(f"the values of {count_of(diff.unexamined, 'tensor')} were ignored")
    categories = {change.category for change in diff.changes}
    # There can be a rename for every node.
    notable = [change for change in diff.changes if change.category not in COSMETIC]
    reshaped = [
        change.delta for change in notable if (change.category, change.subject) == (Category.SHAPE, Subject.TENSOR)
    ]
    is_quiet = not (notes or diff.not_compared or None in reshaped or Category.WEIGHTS in categories)
    if is_quiet and not diff.across and diff.weights_compared and categories - COSMETIC:
        which = "value that was kept" if any(isinstance(each, Resized) for each in reshaped) else "weight"
        unit = count_of(diff.weights_compared, "weight") if which != "weight" else f"{diff.weights_compared:,}"
        # In a file of weights, one that came and one that went may be one that changed.
        kinds = {change.kind for change in notable if (change.category, change.subject) == _LONE_TENSOR}
        which = "weight on both sides" if which == "weight" and kinds >= {Kind.ADDED, Kind.REMOVED} else which
        notes.append(f"no {which} changed ({unit} compared)")
    return notes


def followed_by_step(diff: Diff) -> "dict[Step, list[Link[Form]]]":
    found: dict[Step, list[Link[Form]]] = {}
    for link in diff.followed:
        if link.step is not MOVED:
            found.setdefault(link.step, []).append(link)
    return dict(sorted(found.items(), key=lambda item: KINDS.index(item[0].kind)))


def weight_counts(diff: Diff, links: "list[Link[Form]]") -> tuple[int, int]:
    """How many old weights, and how many new ones, the links stand for."""
    sides = (diff.pairing.old, [each.old for each in links]), (diff.pairing.new, [each.new for each in links])
    olds, news = (
        {each for form in forms for each in form.weights if side.is_parameter(each) or each is form.weight}
        for side, forms in sides
    )
    return len(olds), len(news)


def _followed(diff: Diff) -> list[str]:
    """36 weights joined into 12, all equal"""
    converted = {change.link for change in diff.changes if change.field is Aspect.DTYPE}
    notes = []
    for step, links in followed_by_step(diff).items():
        if step is TRANSPOSED and converted.issuperset(links):
            continue
        before, after = weight_counts(diff, links)
        if step is FACTORS_MOVED:
            notes.append(f"{count_of(before, 'weight')} {step.as_compared}")
            continue
        verb = "unfolded" if step is FOLDED and all(link.is_new_side_written for link in links) else step.words
        differing = sum(not diff.followed[each] for each in links)
        equal = "equal up to rounding" if any(link.is_computed for link in links) else "equal"
        into = f" into {after:,}" if after != before else ""
        notes.append(f"{count_of(before, 'weight')} {verb}{into}, {_outcome(len(links), differing, equal)}")
    return notes + _unchecked(diff)


def _outcome(total: int, differing: int, equal: str) -> str:
    """Of those that differ, the report has already said by how much."""
    if total == 1:
        return "not equal" if differing else equal
    if differing == total:
        return "and compared in that form"
    return f"all but {differing:,} {equal}" if differing else f"all {equal}"


def _unchecked(diff: Diff) -> list[str]:
    """Steps that only the values vouch for, since nothing is known of the node that needs them."""
    notes = []
    for words, links in (
        (
            "joined in an order other than that of their old nodes",
            [each for each in diff.followed if each.is_out_of_order],
        ),
        ("transposed for an op whose layout is not known", [each for each in diff.followed if each.is_guessed]),
    ):
        users = list(dict.fromkeys((link.old if link.old.whole else link.new).users[0].name for link in links))
        if links:
            notes.append(f"{len(links):,} {words}, at {first_few(users, _MOST_NAMED)}")
    return notes


def stat(diff: Diff) -> str:
    text = _totals(diff, even_if_equal=True)
    return f"{text[:1].upper()}{text[1:]}."


def _totals(diff: Diff, even_if_equal: bool = False) -> str:
    """size 90.4 MB → 23.0 MB, nodes 637 → 772"""
    old, new = diff.totals
    # A snapshot's size says nothing of its model's.
    has_sizes = not (diff.pairing.old.model.snapshot_of or diff.pairing.new.model.snapshot_of)
    rows = [("size", size_text(old.file_bytes), size_text(new.file_bytes))] if has_sizes else []
    rows += [("parameters", f"{old.parameters:,}", f"{new.parameters:,}")]
    if (old.nodes or new.nodes) and not diff.across:
        rows.append(("nodes", f"{old.nodes:,}", f"{new.nodes:,}"))
    if not even_if_equal and all(before == after for _, before, after in rows):
        return ""
    return ", ".join(
        f"{name} {before}" if before == after else f"{name} {before} → {after}" for name, before, after in rows
    )
