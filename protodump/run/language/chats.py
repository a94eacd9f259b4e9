"""Render a chat template, which is a program from a model. So it runs in Jinja's sandbox, in the runtimes' process."""

import json
import re
from datetime import datetime
from typing import Any, NamedTuple, NoReturn

_TURNS = [
    {"role": "user", "content": "When does the ferry leave?"},
    {"role": "assistant", "content": "At 7:15, from the north pier."},
    {"role": "user", "content": "Thanks! And on Sundays?"},
]
# Some templates refuse a system message, and others have a default one.
_CHATS = [_TURNS, [{"role": "system", "content": "Answer in one line."}, *_TURNS]]
# Marks for training, which transformers takes and which print nothing.
_GENERATION = re.compile(r"(\{%[-+]?\s*)(end)?generation(\s*[-+]?%\})")
# The same for both sides, also at midnight.
_NOW = datetime(2030, 1, 2, 3, 4, 5)
_LONGEST = 100_000


class RenderedChat(NamedTuple):
    text: str
    error: str = ""


def rendered_chats(template: str | None, special: dict[str, str]) -> list[RenderedChat]:
    """`special` has the variables that name tokens, such as bos_token."""
    if template is None:
        return [RenderedChat("", "it has no chat template")] * len(_CHATS)
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    environment.filters["tojson"] = _as_json
    environment.globals |= {"raise_exception": _raise, "strftime_now": lambda pattern: _NOW.strftime(pattern)}
    source = _GENERATION.sub(lambda mark: f"{mark[1]}{'endif' if mark[2] else 'if true'}{mark[3]}", template)
    found = []
    for chat in _CHATS:
        try:
            text = environment.from_string(source).render(messages=chat, add_generation_prompt=True, **special)
            found.append(RenderedChat(text[:_LONGEST].encode(errors="replace").decode()))
        except Exception as error:
            found.append(RenderedChat("", str(error)[:200] or type(error).__name__))
    return found


def _as_json(value: Any, ensure_ascii: bool = False, **options: Any) -> str:
    """Jinja's own escapes HTML."""
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)


def _raise(message: str) -> NoReturn:
    raise ValueError(message)
