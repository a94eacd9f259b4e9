"""Assemble the page: its data as JSON, and its script and style inline."""

import base64
import hashlib
import html
import json
import re
from collections.abc import Sequence
from importlib import resources

from protodump.base.json_text import Json
from protodump.compare.diff import Diff
from protodump.model.graph import Model
from protodump.viewer import layout
from protodump.viewer.content import diff_content, model_content
from protodump.viewer.scripts import inline_script

_STYLES = ("page", "lists", "graph", "panel", "views")


def model_page(model: Model) -> str:
    layout.require_engine()
    return document(model_content(model))


def diff_page(diff: Diff, notes: Sequence[str] = ()) -> str:
    layout.require_engine()
    return document(diff_content(diff, notes))


def as_json(data: object) -> str:
    return json.dumps(data, separators=(",", ":"), ensure_ascii=False, allow_nan=False)


def _inline(data: object) -> str:
    """With no "<" in it, no name can end the element that holds it."""
    return as_json(data).replace("<", "\\u003c")


def document(data: Json) -> str:
    def asset(name: str) -> str:
        return (resources.files(__package__) / "assets" / name).read_text(encoding="utf-8")

    script = inline_script("main.js", asset)
    parts = {
        "title": html.escape(" → ".join(data["names"])),
        "style": "\n".join(asset(f"{name}.css") for name in _STYLES),
        "data": _inline({key: value for key, value in data.items() if key != "sections"}),
        # These are half of the data, and the first screen needs none of them.
        "sections": _inline(data.get("sections")),
        "script": script,
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    }
    return re.sub(r"\{\{(\w+)\}\}", lambda match: parts[match[1]], asset("page.html"))
