"""A package in a zip archive, which is how a folder is usually passed around."""

import posixpath

from protodump.base.errors import Malformed, Unreadable
from protodump.model.blob import Blob
from protodump.readers import zips
from protodump.readers.coreml.formats import MANIFEST, packages_among
from protodump.readers.decoding import Budget
from protodump.sources.source import Folder

# The Finder keeps the attributes of the files here.
_FINDERS_OWN = "__MACOSX/"


class ZippedPackage(Folder):
    """The package's folder."""

    def __init__(self, archive: Blob) -> None:
        entries = zips.entries_of(archive, Budget())
        entries = {path: entry for path, entry in entries.items() if not path.startswith(_FINDERS_OWN)}
        packages = sorted(packages_among(list(entries)))
        if not packages:
            raise Malformed(f"it is a zip archive with no package; zip the folder that holds {MANIFEST}")
        if len(packages) > 1:
            raise Malformed(f"it holds the packages {packages[0]} and {packages[1]}; unpack it")
        prefix = posixpath.join(packages[0], "")
        self._inside = {path.removeprefix(prefix): entry for path, entry in entries.items() if path.startswith(prefix)}
        self.beside = {path: entry for path, entry in entries.items() if not path.startswith(prefix)}

    def open(self, path: str) -> Blob:
        if path not in self._inside:
            raise Unreadable(f"{path} is not in the archive; zip the whole package")
        return self._inside[path]

    def files(self, under: str = "", deep: bool = False) -> list[str]:
        prefix = posixpath.join(under, "")
        paths = (path.removeprefix(prefix) for path in self._inside if path.startswith(prefix))
        return sorted(path for path in paths if deep or "/" not in path)
