"""The packages that hold a format's schema. Their files are used without importing them, which takes seconds."""

import importlib.util
from typing import TYPE_CHECKING

from protodump.base.errors import UnreadFormat

if TYPE_CHECKING:
    from pathlib import Path


class MissingExtra(UnreadFormat):
    """The loader adds the file's name."""


def packaged(package: str, path: str, extra: str, requirement: str) -> "Path":
    """A file or folder of an installed package."""
    from pathlib import Path

    found = importlib.util.find_spec(package)
    for folder in (found and found.submodule_search_locations) or ():
        if Path(folder, path).exists():
            return Path(folder, path)
    raise MissingExtra(
        f"needs the {extra} extra; in protodump's folder run `pip install '.[{extra}]'`,"
        f" or anywhere `pip install '{requirement}'`"
    )
