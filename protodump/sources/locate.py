"""From what a user typed to a Source: a path, `-`, or `REV:path`."""

import os
import sys
from collections.abc import Iterable

from protodump.base.errors import ProtodumpError
from protodump.sources.disk import DiskFolder, DiskTree, from_path
from protodump.sources.dvc.following import with_dvc
from protodump.sources.hub.addresses import hint_for
from protodump.sources.source import Source
from protodump.sources.streams import from_stream


def locate(name: str, optional_suffixes: Iterable[str] = ()) -> Source:
    if name == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise ProtodumpError("- reads standard input, and nothing is piped in; pipe a model in, or name a file")
        return from_stream(sys.stdin.buffer, "<stdin>")
    pointer = name if os.path.lexists(name) else f"{name.rstrip('/')}.dvc"
    if pointer.endswith(".dvc") and os.path.isfile(pointer):
        return _behind_dvc_pointer(pointer)
    # A file of that very name comes first.
    if os.path.lexists(name) or "\0" in name:
        return from_path(name)
    for suffix in optional_suffixes:
        if os.path.isfile(name + suffix):
            return from_path(name + suffix, name)
    if hint := hint_for(name):
        raise ProtodumpError(f"{name} does not exist; {hint}")
    if ":" in name and not os.path.isabs(name):
        from protodump.sources.revisions import revision_source

        return revision_source(name)
    return from_path(name)


class _PointersOnly(DiskTree):
    """A folder without the files that DVC checked out there, which may be another version's."""

    def files(self) -> list[str]:
        names = DiskFolder(self.root).files()
        return [name for name in names if f"{name}.dvc" not in names]


def _behind_dvc_pointer(pointer: str) -> Source:
    folder, name = os.path.split(pointer)
    return with_dvc(_PointersOnly(folder or ".")).source(name)
