"""The diff as JSON. protodump/schemas/report.schema.json describes it."""

import json
import math
from typing import Any

from protodump.compare.changes import Change
from protodump.compare.differences.findings import describe
from protodump.compare.result import Diff
from protodump.reports import places, wording

FORMAT_VERSION = 1
_NON_FINITE = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}


def portable(value: Any) -> Any:
    """What any JSON parser takes: no NaN, and no bytes that were not UTF-8."""
    if isinstance(value, str):
        return (
            str(value)
            if value.isascii()
            else value.encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace")
        )
    if isinstance(value, dict):
        return {portable(key): portable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [portable(item) for item in value]
    return _NON_FINITE[repr(value)] if isinstance(value, float) and not math.isfinite(value) else value


def change_data(change: Change) -> dict[str, Any]:
    data = {key: getattr(change, key) for key in ("category", "kind", "subject", "graph", "old", "new")}
    if change.field is not None:
        data |= {"field": change.field, "before": change.before, "after": change.after}
    optional = {"delta": change.delta, "breaking": change.breaking, "used_by": change.used_by}
    return data | {key: value for key, value in optional.items() if value is not None}


def report_data(diff: Diff, with_pairing: bool = False) -> dict[str, Any]:
    positions = {change: at for at, change in enumerate(diff.changes)}
    groups = []
    for group in diff.groups:
        said = wording.describe(group, full=False)
        groups.append(
            {
                "category": group.category,
                "summary": said.summary,
                "count": len(group.edits),
                "places": places.fold(said.places),
                "changes": [positions[change] for change in group.changes],
                "effects": [positions[change] for change in group.effects],
            }
        )
    data = {
        "format_version": FORMAT_VERSION,
        "verdict": diff.verdict,
        "summary": wording.headline(diff),
        "old": diff.labels[0],
        "new": diff.labels[1],
        "changes": [change_data(change) for change in diff.changes],
        "not_compared": [each._asdict() for each in diff.not_compared],
        "groups": groups,
        "ignored": diff.ignored + diff.unexamined,
        "tolerated": diff.tolerated,
    }
    if with_pairing:
        data["pairing"] = [
            {"graph": new.flow.path, "old": describe(old), "new": describe(new)}
            for old, new in diff.pairing.forward.items()
            if old.node is not None
        ]
    result: dict[str, Any] = portable(data)
    return result


def json_text(data: dict[str, Any]) -> str:
    """A line for each item of a list: readable, and many times faster than indenting everything."""
    entries = []
    for key, value in data.items():
        is_records = isinstance(value, list) and value and isinstance(value[0], dict)
        text = "[\n    " + ",\n    ".join(map(json.dumps, value)) + "\n  ]" if is_records else json.dumps(value)
        entries.append(f"  {json.dumps(key)}: {text}")
    # "##[" starts a command in some CI logs.
    return "{\n" + ",\n".join(entries).replace("##", "#\\u0023") + "\n}\n"
