"""The packages that hold a format's schema. Their files are used without importing them, which takes seconds."""

import importlib.util
from pathlib import Path

from protodump.base.errors import UnreadFormat


class MissingExtra(UnreadFormat):
    """The loader adds the file's name."""


def packaged(package: str, path: str, extra: str, requirement: str) -> Path:
    """A file or folder of an installed package."""
    found = importlib.util.find_spec(package)
    for folder in (found and found.submodule_search_locations) or ():
        if Path(folder, path).exists():
            return Path(folder, path)
    raise MissingExtra(
        f"needs the {extra} extra; in protodump's folder run `pip install '.[{extra}]'`,"
        f" or anywhere `pip install '{requirement}'`"
    )
