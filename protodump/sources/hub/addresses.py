"""Which names stand for a model on the hub, and which only look as if they were meant to."""

import os
import re

PREFIX = "hf://"
FORM = f"{PREFIX}ORG/NAME[@REVISION][/FILE]"
_REPOSITORY = re.compile(r"(?P<owner>\w[\w-]*)/\w[\w.-]*(@[\w./-]+)?", re.ASCII)
_FILE_SUFFIX = re.compile(r"\.[a-z]+\Z")


def is_address(name: str) -> bool:
    return name[: len(PREFIX)].lower() == PREFIX


def hint_for(name: str) -> str | None:
    """For a name that is no path."""
    if re.match(r"(?i)https?://|hf:/[^/]", name):
        return f"for a model on the Hugging Face hub, write {FORM}"
    found = _REPOSITORY.fullmatch(name)
    if found and not os.path.isdir(found["owner"]) and not _FILE_SUFFIX.search(name):
        return f"check the path or, for a model on the Hugging Face hub, write {PREFIX}{name}"
    return None
