"""Compare two tokenizers, whichever files or format each came from."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from protodump.compare.changes.difference import Difference, Kind, Unquoted
from protodump.compare.changes.not_compared import NotCompared
from protodump.compare.deltas import Delta
from protodump.compare.differences import vocabularies
from protodump.compare.differences.findings import Findings, model_target
from protodump.compare.differences.long_values import lines_changed
from protodump.model.categories import Category
from protodump.model.graph import Model
from protodump.model.text import count_of
from protodump.model.tokenizer import Tokenizer, adds_field, path_of, special_field, template_field

_REBUILT = (
    "its {} was replaced when transformers 5 saved it. transformers 5 loads both sides alike, but a program that"
    " reads tokenizer.json itself may split text differently"
)


class UnequalPart(NamedTuple):
    field: str  # as `field_names` has it
    label: str  # for people
    before: Any
    after: Any
    delta: Delta | None = None
    breaking: bool = False


def compare_tokenizers(old: Model, new: Model) -> Findings:
    findings = Findings()
    for place in sorted(old.tokenizers.keys() | new.tokenizers.keys()):
        before, after = old.tokenizers.get(place), new.tokenizers.get(place)
        unread = [*_unread("old", before), *_unread("new", after)]
        if unread:
            findings.not_compared += unread
        elif before and after and bool(before.tokens) == bool(after.tokens):
            _compare(findings, place, before, after, new)
        elif before and (after is None or before.tokens):
            # What is left of one that lost its vocabulary says nothing.
            _add_presence(findings, place, before, None)
        else:
            _add_presence(findings, place, None, after)
    return findings


def _unread(side: str, tokenizer: Tokenizer | None) -> list[NotCompared]:
    reasons = tokenizer.unread if tokenizer else {}
    return [NotCompared(side, name, reason, Category.TOKENIZER) for name, reason in reasons.items()]


def _add_presence(findings: Findings, place: str, old: Tokenizer | None, new: Tokenizer | None) -> None:
    sizes = [tokenizer and _size(tokenizer) for tokenizer in (old, new)]
    kind, target = Kind.ADDED if new else Kind.REMOVED, model_target()._replace(label=path_of(place))
    findings.add(Category.TOKENIZER, kind, target, path_of(place), *sizes, breaking=bool(old and old.tokens))


def _size(tokenizer: Tokenizer) -> Unquoted:
    return Unquoted(count_of(len(tokenizer.tokens), "token"))


def _compare(findings: Findings, place: str, old: Tokenizer, new: Tokenizer, new_model: Model) -> None:
    found = list(unequal_parts(old, new))
    for part in found:
        difference = _difference(place, old, new, part)
        if _is_rebuilt(old, new, part.field):
            difference = replace(difference, category=Category.METADATA, breaking=None)
            new_model.warnings.append(f"{new_model.label}: {_REBUILT.format(part.label)}")
        findings.differences.append(difference)
    for name in sorted(old.by_file.keys() | new.by_file.keys()):
        for part in _in_file(name, old, new):
            if part not in found:
                in_file = part._replace(label=f"{part.label} in {name}")
                findings.differences.append(_difference(place, old, new, in_file))
    if old.notation != new.notation and old.tokens and new.tokens:
        reason = "the two sides describe them in different formats; save both with one library"
        name = f"the steps of the {path_of(place)}"
        findings.not_compared.append(NotCompared("new", name, reason, Category.TOKENIZER))


def _difference(place: str, old: Tokenizer, new: Tokenizer, part: UnequalPart) -> Difference:
    field = (old.keys | new.keys).get(part.field) or path_of(place, part.field)
    label = f"{part.label} ({field})" if part.field in old.keys | new.keys else part.label
    target = model_target()._replace(label=f"{place}: {label}" if place else label)
    return Difference(
        Category.TOKENIZER, Kind.CHANGED, target, field, part.before, part.after, part.delta, part.breaking
    )


def _is_rebuilt(old: Tokenizer, new: Tokenizer, stage: str) -> bool:
    """Whether transformers 5 only wrote down the step that it uses for the other side too."""
    if old.is_from_transformers_5 == new.is_from_transformers_5:
        return False
    saved_again = new if new.is_from_transformers_5 else old
    is_one_class = old.settings.get("tokenizer_class") == new.settings.get("tokenizer_class")
    if not (is_one_class and stage in saved_again.class_steps):
        return False
    # A step that both have must be the same in both.
    olds, news = old.steps.get(stage) or [], new.steps.get(stage) or []
    kept = [(before, after) for before in olds for after in news if _step_types([before]) == _step_types([after])]
    return all(before == after for before, after in kept)


def _in_file(name: str, old: Tokenizer, new: Tokenizer) -> list[UnequalPart]:
    """What changed in a file that another overrules."""
    before, after = old.by_file.get(name, old), new.by_file.get(name, new)
    is_in_both = name in old.files and name in new.files
    # A binary model is copied as it is, and often numbers its tokens in its own way.
    is_rewritten = name.endswith((".json", ".txt"))
    if is_in_both and (old.is_from_transformers_5 == new.is_from_transformers_5 or not is_rewritten):
        return list(unequal_parts(before, after))
    if not is_rewritten:
        return []
    # Saving again drops such a file, or the settings that it gave in vain. Its tokens should not have differed.
    if is_in_both:
        found = unequal_parts(before, after)
    elif name in old.files:
        found = unequal_parts(before, old)
    else:
        found = unequal_parts(new, after)
    return [part for part in found if part.field in ("tokens", "merges")]


def unequal_parts(old: Tokenizer, new: Tokenizer) -> Iterator[UnequalPart]:
    """Of two notations, only the parts that mean the same in both."""
    if old.notation != new.notation:
        old, new = _in_common(old, new), _in_common(new, old)
    yield from _of_vocabulary(old, new)
    for role, before, after in _unequal(old.special, new.special):
        label = role.upper() if len(role) <= 4 else f"{role} token"
        yield UnequalPart(special_field(role), label, before and Unquoted(before), after and Unquoted(after))
    for role, before, after in _unequal(old.adds, new.adds):
        yield UnequalPart(adds_field(role), f"adds {role.upper()}", before, after)
    for name, before, after in _unequal(old.templates, new.templates):
        field = template_field(name)
        delta = None if None in (before, after) else lines_changed(before, after)
        yield UnequalPart(field, field.replace("_", " ", 1).replace(".", " ", 1), before, after, delta)
    for name, before, after in (*_unequal(old.steps, new.steps), *_unequal(old.settings, new.settings)):
        yield from _of_plain(name, before, after)


def _in_common(own: Tokenizer, other: Tokenizer) -> Tokenizer:
    return replace(
        own,
        types={},
        steps={},
        scores=own.scores if other.scores else {},
        merges=own.merges if other.merges else [],
        adds={role: adds for role, adds in own.adds.items() if role in other.adds},
    )


def _unequal(old: dict[str, Any], new: dict[str, Any]) -> list[tuple[str, Any, Any]]:
    return [
        (key, old.get(key), new.get(key)) for key in sorted(old.keys() | new.keys()) if old.get(key) != new.get(key)
    ]


def _of_vocabulary(old: Tokenizer, new: Tokenizer) -> Iterator[UnequalPart]:
    if old.tokens != new.tokens:
        delta = vocabularies.tokens_changed(old.tokens, new.tokens)
        is_breaking = bool(delta.changed or delta.removed_items)
        yield UnequalPart("tokens", "vocabulary", _size(old), _size(new), delta, is_breaking)
    if old.merges != new.merges:
        sizes = (Unquoted(count_of(len(side.merges), "merge")) for side in (old, new))
        yield UnequalPart(
            "merges", "merges", next(sizes), next(sizes), vocabularies.merges_changed(old.merges, new.merges)
        )
    tokens = old.tokens, new.tokens
    if types := vocabularies.values_changed(tokens, old.types, new.types, "ordinary"):
        yield UnequalPart("types", "types", _size(old), _size(new), types)
    if scores := vocabularies.values_changed(tokens, old.scores, new.scores, None):
        yield UnequalPart("scores", "scores", _size(old), _size(new), scores)


def _of_plain(name: str, old: Any, new: Any) -> Iterator[UnequalPart]:
    label = name.replace("_", "-") if name in ("pre_tokenizer", "post_processor") else name
    old_types, new_types = _step_types(old), _step_types(new)
    if old_types is not None and new_types is not None and old_types != new_types:
        yield UnequalPart(name, label, old_types, new_types)
    elif (old_types and new_types) or (isinstance(old, dict) and isinstance(new, dict)):
        from protodump.compare.differences.nested_data import nested_differences

        for path, before, after in nested_differences(old, new, entries_may_move=False):
            yield UnequalPart(name + path, label + path, before, after)
    else:
        yield UnequalPart(name, label, old, new)


def _step_types(value: Any) -> list[Unquoted] | None:
    if isinstance(value, list) and all(isinstance(step, dict) for step in value):
        return [Unquoted(step.get("type")) for step in value]
    return None
