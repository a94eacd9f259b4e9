"""JSON that any parser takes, and that reads well."""

import json
import math
from typing import Any

Json = dict[str, Any]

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


def json_text(data: dict[str, Any]) -> str:
    """A line for each item of a list: readable, and many times faster than indenting everything."""
    entries = []
    for key, value in data.items():
        is_records = isinstance(value, list) and value and isinstance(value[0], dict)
        text = "[\n    " + ",\n    ".join(map(json.dumps, value)) + "\n  ]" if is_records else json.dumps(value)
        entries.append(f"  {json.dumps(key)}: {text}")
    # "##[" starts a command in some CI logs.
    return "{\n" + ",\n".join(entries).replace("##", "#\\u0023") + "\n}\n"
