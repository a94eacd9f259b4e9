"""The first line of a report: the verdict, what changed, and what that means for callers."""

from protodump.analysis.rules.findings import Finding
from protodump.base.errors import ProtodumpError
from protodump.compare.diff import Diff, Verdict
from protodump.model.categories import COSMETIC, Category
from protodump.model.graph import Model
from protodump.model.text import count_of, summary_of
from protodump.reports import across
from protodump.reports.findings import rules_broken
from protodump.reports.merges import merge_sentence
from protodump.reports.values import listed

_NOUNS = {
    Category.ATTRIBUTE: "attributes",
    Category.SHAPE: "shapes",
    Category.VERSION: "versions",
    Category.OTHER: "other fields",
    Category.NAME: "names",
}
_ARCHITECTURE = {Category.STRUCTURE, Category.ATTRIBUTE, Category.SHAPE}
IN_CONFLICT = "Incomplete: it has a merge conflict."
NOT_CHECKED = "Incomplete: it was not checked."


def headline(diff: Diff) -> str:
    words = {"NaN": ("new NaN", "new NaNs"), "Inf": ("new infinity", "new infinities")}
    alarms = [count_of(diff.new_non_finite[word], *words[word]) for word in words if diff.new_non_finite[word]]
    return (
        _verdict(diff)
        + (f" {merge}" if (merge := merge_sentence(diff)) else "")
        + (f" It breaks {rules_broken(diff.findings)}." if diff.findings else "")
        + _of_run(diff)
        + (f" It has {listed(alarms)}." if alarms else "")
    )


def _of_run(diff: Diff) -> str:
    if diff.run is None:
        return ""
    from protodump.reports.run_lines import sentence

    return f" {sentence(diff.run)}"


def _verdict(diff: Diff) -> str:
    if diff.across:
        return across.verdict(diff, diff.across)
    found = {change.category for change in diff.changes}
    if diff.verdict == Verdict.SAME:
        return f"Same, apart from {nouns(found)}." if found else "Same."
    if found - COSMETIC != {Category.OUTPUTS}:
        found.discard(Category.OUTPUTS)
    changed = nouns({each for each in found if each not in COSMETIC or each in diff.policy.fail_on})
    if diff.verdict == Verdict.INCOMPLETE:
        names = {each.name for each in diff.not_compared}
        are_outputs = names == {"outputs"} and diff.not_compared[0].category == Category.OUTPUTS
        parts = "outputs" if are_outputs else count_of(len(names), "part")
        rest = f"Of the rest, {changed} changed, which is allowed." if changed else "Nothing else differs."
        return f"Incomplete: {parts} not compared. {rest}"
    if diff.verdict == Verdict.DIFFERENT:
        if not changed:
            return f"Different: {nouns(found)}." if found else "Different."
        return f"Different: {changed}. {_consequence(diff, found)}".rstrip()
    if changed:
        return f"Allowed: {changed} changed, which does not fail. {_consequence(diff, found)}".rstrip()
    if diff.has_module:
        return "Allowed: only the outputs were compared."
    return "Allowed: no change in what was compared" + (", beyond the tolerance." if diff.tolerated else ".")


def nouns(categories: set[Category]) -> str:
    return listed([_NOUNS.get(each, each) for each in Category if each in categories])


def _consequence(diff: Diff, found: set[Category]) -> str:
    breaking = {change.category for change in diff.changes if change.breaking}
    if breaking == {Category.TOKENIZER}:
        return "Callers that hold token ids may break."
    if breaking:
        return "Old loaders may break." if diff.pairing.old.dialect.is_weight_file else "Old callers may break."
    if Category.INTERFACE in found:
        return "" if diff.pairing.old.dialect.is_weight_file else "Old callers still work."
    if diff.run or diff.pairing.old.model.graph is None or Category.INTERFACE in diff.policy.ignore:
        return ""
    nothing_is_hidden = not (diff.ignored or diff.policy.ignore - COSMETIC)
    if nothing_is_hidden and Category.WEIGHTS in found and not found & _ARCHITECTURE:
        return "Same architecture."
    return "The interface is unchanged."


def of_error(error: ProtodumpError) -> str:
    return f"Error: {error}"


def of_unseen(status: str, verdict: Verdict) -> str:
    what = "it" if status == "compared" else f"it was {status}, and"
    if verdict == Verdict.INCOMPLETE:
        return f"Incomplete: {what} was not compared."
    return f"Allowed: {what} was not compared, and nothing can fail here."


def of_presence(model: Model, status: str, verdict: Verdict, findings: list[Finding], lacks_data: bool) -> str:
    """For a model that was added or removed."""
    summary = summary_of(model)
    if findings:
        return f"Added: {summary}. It breaks {rules_broken(findings)}."
    if verdict == Verdict.INCOMPLETE:
        how = " without all of its data" if lacks_data else ", and not wholly checked"
        return f"Incomplete: added{how} ({summary})."
    outcome = "fails" if verdict == Verdict.DIFFERENT else "is allowed"
    return f"{status.capitalize()}, which {outcome}: {summary}." + (
        " Some of its data is missing." if lacks_data else ""
    )


def of_check(model: Model, findings: list[Finding], unchecked_parts: int) -> str:
    if findings:
        return f"Failed: it breaks {rules_broken(findings)}."
    if unchecked_parts:
        return f"Incomplete: {count_of(unchecked_parts, 'part')} not checked. The rest breaks no rule."
    return f"Passed: {summary_of(model)}."
