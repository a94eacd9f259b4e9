"""What a `.dvc` file or a `dvc.lock` stands for, and where DVC's cache has that."""

import configparser
import json
import os
import posixpath
import re
from collections.abc import Callable, Hashable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import xxhash

from protodump.base.errors import Unresolved
from protodump.model.blob import Blob, Lazy
from protodump.sources.dvc.documents import DOCUMENT_FAULTS, parsed
from protodump.sources.dvc.stages import DEFINITIONS, Stages
from protodump.sources.files import FileBlob
from protodump.sources.source import is_outside

LOCK = "dvc.lock"
_FIX = "run `dvc pull`, or `dvc fetch --all-commits` for other revisions too"
_DIGEST = re.compile(r"[0-9a-f]{32}(\.dir)?")


class CachedFile(NamedTuple):
    """A file in the cache."""

    pointer: str
    identity: str
    size: int | None
    cache: "Cache"
    edited: str = ""  # the path of the file that is checked out, if that is to be read in its place


class Closed(NamedTuple):
    """A file or folder that cannot even be listed."""

    pointer: str
    identity: str
    problem: str


class Cache:
    def __init__(self, project: str) -> None:
        self._own = os.path.join(project, ".dvc")

    @cached_property
    def _folder(self) -> str:
        import platformdirs

        system = os.environ.get("DVC_SYSTEM_CONFIG_DIR") or platformdirs.site_config_dir("dvc", "iterative")
        user = os.environ.get("DVC_GLOBAL_CONFIG_DIR") or platformdirs.user_config_dir("dvc", "iterative")
        # The nearest one that sets it counts, and its path starts from that file.
        for folder, name in ((self._own, "config.local"), (self._own, "config"), (user, "config"), (system, "config")):
            settings = configparser.ConfigParser(interpolation=None, strict=False)
            try:
                settings.read(os.path.join(folder, name), "utf-8-sig")
            except (configparser.Error, UnicodeError):
                raise Unresolved(
                    f"the configuration in {folder} cannot be read; check it with `dvc config -l`"
                ) from None
            if settings.has_option("cache", "dir"):
                return os.path.join(folder, os.path.expanduser(settings.get("cache", "dir").strip("\"'")))
        return os.path.join(self._own, "cache")

    def find(self, digest: str) -> str | None:
        """In the layout of DVC 3, or of the releases before it."""
        places = (os.path.join(self._folder, *steps, digest[:2], digest[2:]) for steps in (("files", "md5"), ()))
        return next(filter(os.path.isfile, places), None)


class CachedBlob(Lazy):
    """Its size and identity come from the pointer, so an unchanged file need not be in the cache."""

    is_behind_pointer = True

    def __init__(self, stored: CachedFile, label: str) -> None:
        super().__init__(self._open)
        self._stored, self._label = stored, label

    @property
    def size(self) -> int:
        return super().size if self._stored.size is None else self._stored.size

    @property
    def identity(self) -> Hashable:
        return self._stored.identity

    def _open(self) -> Blob:
        stored = self._stored
        path = stored.edited or stored.cache.find(stored.identity)
        if path is None or stored.size not in (None, os.path.getsize(path)):
            raise Unresolved(f"{self._label} is tracked by DVC, and is not in its cache; {_FIX}", stored.identity)
        return FileBlob(path, self._label)


def read_pointer(
    pointer: str, content: bytes, cache: Cache, read: Callable[[str], bytes | None]
) -> dict[str, CachedFile | Closed]:
    """By paths from the same root as the pointer's. `read` gives a file by such a path, or None if there is none."""
    try:
        data = parsed(content)
        if posixpath.basename(pointer) != LOCK:
            return _outputs(pointer, data.get("wdir", ""), data, cache)
        folder = posixpath.dirname(pointer)
        stages = Stages(lambda path: read(posixpath.normpath(posixpath.join(folder, path))))
        # DVC 1 has the stages at the top.
        locked = data.get("stages", {}) if "schema" in data or "stages" in data else data
        return _of_stages(pointer, locked, stages, cache)
    except DOCUMENT_FAULTS:
        problem = f"is not a pointer that can be read; check {pointer} with `dvc status`"
        return {pointer.removesuffix(".dvc"): Closed(pointer, xxhash.xxh3_128_hexdigest(content), problem)}


def _of_stages(lock: str, locked: dict[str, Any], stages: Stages, cache: Cache) -> dict[str, CachedFile | Closed]:
    found: dict[str, CachedFile | Closed] = {}
    unplaced: list[tuple[str, Any]] = []
    for name, stage in locked.items():
        try:
            folder = stages.folder_of(name)
        except DOCUMENT_FAULTS:
            unplaced.append((name, stage))
            continue
        if folder is None:
            continue
        outputs = _outputs(lock, folder, stage, cache)
        if not found.keys().isdisjoint(outputs):
            unplaced.append((name, stage))
        else:
            found |= outputs
    if unplaced:
        # Only a change in those stages is then not compared.
        digests = sorted((str(name), _digest(out)) for name, stage in unplaced for out in stage.get("outs") or ())
        problem = f"has a stage, {unplaced[0][0]}, whose outputs cannot be placed; check its wdir in {DEFINITIONS}"
        found[lock] = Closed(lock, xxhash.xxh3_128_hexdigest(json.dumps(digests).encode()), problem)
    return found


def _outputs(pointer: str, folder: str, stage: dict[str, Any], cache: Cache) -> dict[str, CachedFile | Closed]:
    found: dict[str, CachedFile | Closed] = {}
    for out in stage.get("outs") or ():
        path = posixpath.normpath(posixpath.join(posixpath.dirname(pointer), folder, out["path"]))
        if not is_outside(path):
            found.update(_files(pointer, path, out, cache))
    return found


def _files(pointer: str, path: str, out: dict[str, Any], cache: Cache) -> Iterator[tuple[str, CachedFile | Closed]]:
    listing = out.get("files")
    if listing is None:
        digest = _digest(out)
        if not digest.endswith(".dir"):
            yield path, CachedFile(pointer, digest, _size(out), cache)
            return
        if (listed := cache.find(digest)) is None:
            yield path, Closed(pointer, digest, f"is a folder tracked by DVC, and is not in its cache; {_FIX}")
            return
        with open(listed, "rb") as file:
            listing = json.load(file)
    for entry in listing:
        if is_outside(entry["relpath"]):
            raise ValueError
        yield posixpath.normpath(f"{path}/{entry['relpath']}"), CachedFile(pointer, _digest(entry), _size(entry), cache)


def _digest(entry: dict[str, Any]) -> str:
    if not _DIGEST.fullmatch(entry["md5"]):
        raise ValueError
    return str(entry["md5"])


def _size(entry: dict[str, Any]) -> int | None:
    return size if isinstance(size := entry.get("size"), int) and size >= 0 else None
