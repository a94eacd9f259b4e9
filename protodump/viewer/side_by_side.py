"""The settings and the tokenizers of two checkpoints, old beside new. Only the diff says what is a change."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from protodump.base.json_text import Json
from protodump.compare.changes.change import Change, Edit, Group
from protodump.compare.changes.difference import Subject, Unquoted
from protodump.compare.deltas import KeysDiffer
from protodump.compare.diff import ComparedSetting, Diff
from protodump.model.categories import Category
from protodump.model.folder_files import data_key
from protodump.model.graph import Model
from protodump.model.text import count_of, escape
from protodump.model.tokenizer import Tokenizer, adds_field, path_of, special_field, template_field
from protodump.reports import wording
from protodump.reports.settings import setting_text
from protodump.viewer.page_data import given

_MOST_LINES, _MOST_NOTES, _MOST_ITEMS, _LONGEST_VALUE, _DEEPEST = 300, 12, 12, 160, 8
_ABSENT = Unquoted("(none)")


@dataclass
class _Line:
    label: str
    values: tuple[Any, Any]
    keys: tuple[str, str] | None = None  # where each side has its own
    changes: list[Change] = field(default_factory=list)


def side_by_side(diff: Diff) -> list[Json]:
    found = []
    for title, category, lines in (
        ("Settings", Category.OTHER, _settings(diff)),
        ("Tokenizer", Category.TOKENIZER, _tokenizers(diff)),
    ):
        for change in diff.changes:
            if (change.category, change.subject) == (category, Subject.MODEL):
                _line_for(change, lines).changes.append(change)
        unseen = [f"{part.name}: {part.reason}" for part in diff.not_compared if part.category == category]
        ordered = sorted(lines.values(), key=lambda line: (not line.changes, line.values[0] == line.values[1]))
        if ordered:
            shown = [_line_data(line) for line in ordered[:_MOST_LINES]]
            changed = sum(bool(line.changes) for line in ordered)
            counts = {"count": len(ordered), "changed": changed}
            found.append({"title": title, "lines": shown, "unseen": list(map(escape, unseen))} | counts)
    return found


def _line_for(change: Change, lines: dict[str, _Line]) -> _Line:
    """A change that no line is for, such as that of a whole file, gets its own."""
    name = change.place.label if isinstance(change.delta, KeysDiffer) else str(change.field)
    before, after = (_ABSENT if value is None else value for value in (change.before, change.after))
    if name not in lines:
        for inner in [key for key in lines if key.startswith(f"{name}.")]:
            del lines[inner]
        # The list or the step that holds it has a line that would say it is the same.
        for cut in re.finditer(r"[.\[]", name):
            lines.pop(name[: cut.start()], None)
        lines[name] = _Line(change.place.label or name, (before, after))
    return lines[name]


def _line_data(line: _Line) -> Json:
    groups = [Group(change.category, [Edit([change])]) for change in line.changes if change.delta]
    said = [wording.describe(group, full=False) for group in groups if not isinstance(group.first.delta, KeysDiffer)]
    notes = [text for words in said for text in (words.summary, *words.detail_texts)]
    return {"label": escape(line.label), "values": [_text(value) for value in line.values]} | given(
        keys=line.keys and [escape(key) for key in line.keys],
        isChange=bool(line.changes),
        notes=[escape(note) for note in notes[:_MOST_NOTES]],
    )


def _text(value: Any) -> str:
    if isinstance(value, list | dict) and len(value) > _MOST_ITEMS:
        return count_of(len(value), "item")
    text = escape(setting_text(value))
    return text if len(text) <= _LONGEST_VALUE else text[:_LONGEST_VALUE] + "…"


def _settings(diff: Diff) -> dict[str, _Line]:
    if diff.across and diff.across.settings:
        return {setting.label: _setting_line(setting) for setting in diff.across.settings}
    old, new = diff.pairing.old.model, diff.pairing.new.model
    if diff.across and (old.files is None or new.files is None):
        return {}
    before, after = (dict(_plain_values(_own_settings(model, bool(diff.across)))) for model in (old, new))
    return {key: _Line(key, (before.get(key, _ABSENT), after.get(key, _ABSENT))) for key in before | after}


def _setting_line(setting: ComparedSetting) -> _Line:
    old_key, new_key = (f"{key} (missing)" if key == setting.omitted else key for key in setting.keys)
    return _Line(setting.label, setting.values, (old_key, new_key))


def _own_settings(model: Model, only_of_files: bool) -> dict[str, Any]:
    """Without the keys of a tokenizer. Two formats have only the files of their folders in common."""
    if not only_of_files:
        of_tokenizers = {key for tokenizer in model.tokenizers.values() for key in tokenizer.keys.values()}
        return {key: value for key, value in model.remainder.items() if key not in of_tokenizers}
    keys = set(map(data_key, model.files or ()))
    return {key: value for key, value in model.remainder.items() if key in keys}


def _plain_values(data: dict[str, Any], prefix: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    for key, value in data.items():
        if isinstance(value, dict) and depth < _DEEPEST:
            yield from _plain_values(value, f"{prefix}{key}.", depth + 1)
        elif isinstance(value, str | int | float | list | None):
            yield f"{prefix}{key}", value


def _tokenizers(diff: Diff) -> dict[str, _Line]:
    old, new = diff.pairing.old.model, diff.pairing.new.model
    pairs = {place: (old.tokenizers.get(place), new.tokenizers.get(place)) for place in old.tokenizers | new.tokenizers}
    if diff.across and diff.across.tokenizers:
        pairs = {"": diff.across.tokenizers}
    lines = {}
    for place, (before, after) in pairs.items():
        if before and after:
            olds, news = _parts(before), _parts(after)
            for name, (label, _) in (news | olds).items():
                values = olds.get(name, (label, _ABSENT))[1], news.get(name, (label, _ABSENT))[1]
                key = (before.keys | after.keys).get(name) or path_of(place, name)
                lines[key] = _Line(f"{place}: {label}" if place else label, values)
    return lines


def _parts(tokenizer: Tokenizer) -> dict[str, tuple[str, Any]]:
    """A label and a value, by the field that a change of it has."""
    parts: dict[str, tuple[str, Any]] = {"tokens": ("vocabulary", Unquoted(count_of(len(tokenizer.tokens), "token")))}
    if tokenizer.merges:
        parts["merges"] = "merges", Unquoted(count_of(len(tokenizer.merges), "merge"))
    for role, token in tokenizer.special.items():
        parts[special_field(role)] = role.upper() if len(role) <= 4 else f"{role} token", Unquoted(token)
    for role, adds in tokenizer.adds.items():
        parts[adds_field(role)] = f"adds {role.upper()}", adds
    for name, template in tokenizer.templates.items():
        label = template_field(name).replace("_", " ", 1).replace(".", " ", 1)
        parts[template_field(name)] = label, Unquoted(count_of(len(template), "character"))
    for stage, steps in tokenizer.steps.items():
        parts[stage] = stage.replace("_", "-"), _types_of(steps)
    return parts | {key: (key, value) for key, value in tokenizer.settings.items()}


def _types_of(steps: Any) -> Any:
    if isinstance(steps, dict) and "type" in steps:
        return Unquoted(steps["type"])
    if isinstance(steps, list) and steps and all(isinstance(step, dict) for step in steps):
        return Unquoted(", ".join(str(step.get("type")) for step in steps))
    return steps
