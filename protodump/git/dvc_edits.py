"""Find the edits that `dvc add` has not yet recorded. Git sees only the pointers, which are as they were."""

import contextlib
import os
import posixpath

from protodump.readers import registry
from protodump.readers.detection import file_names
from protodump.sources.dvc.pointers import Stored
from protodump.sources.dvc.tree import DvcTree


def edited_files(tree: DvcTree) -> list[str]:
    """DVC also keeps data sets, which are too large to hash here. So only models and their neighbours are looked at."""
    stored = {path: entry for path, entry in tree.tracked.items() if isinstance(entry, Stored)}
    folders = {posixpath.dirname(path) for path in tree.files() if _is_named_as_model(path)}
    edited = []
    for path, entry in stored.items():
        if posixpath.dirname(path) in folders or registry.is_named_as_side_file(path):
            # One that is not checked out is still what its pointer says.
            with contextlib.suppress(FileNotFoundError, IsADirectoryError, NotADirectoryError):
                if _differs(os.path.join(tree.root, path), entry):
                    edited.append(path)
    return edited


def _is_named_as_model(path: str) -> bool:
    return registry.is_named_as_model(path) or file_names.suggests_model(path)


def _differs(path: str, entry: Stored) -> bool:
    import hashlib

    if entry.size not in (None, os.path.getsize(path)):
        return True
    cached = entry.cache.find(entry.identity)
    if cached and os.path.samefile(cached, path):
        return False
    with open(path, "rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest() != entry.identity
