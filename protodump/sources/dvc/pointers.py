"""What a `.dvc` file or a `dvc.lock` stands for, and where DVC's cache has that."""

import configparser
import json
import os
import posixpath
import re
from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import xxhash

from protodump.base import limits
from protodump.base.errors import Unresolved
from protodump.model.blob import Blob, Lazy
from protodump.sources.files import FileBlob
from protodump.sources.source import is_outside
from protodump.sources.text import decoded

_FIX = "run `dvc pull`, or `dvc fetch --all-commits` for other revisions too"
_DIGEST = re.compile(r"[0-9a-f]{32}(\.dir)?")


class Stored(NamedTuple):
    """A file in the cache."""

    pointer: str
    identity: str
    size: int | None
    cache: "Cache"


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
        settings = configparser.ConfigParser(interpolation=None, strict=False)
        try:
            settings.read([os.path.join(self._own, name) for name in ("config", "config.local")], "utf-8-sig")
        except (configparser.Error, UnicodeError):
            raise Unresolved(
                f"the configuration in {self._own} cannot be read; check it with `dvc config -l`"
            ) from None
        folder = settings.get("cache", "dir", fallback="cache").strip("\"'")
        return os.path.join(self._own, os.path.expanduser(folder))

    def find(self, digest: str) -> str | None:
        """In the layout of DVC 3, or of the releases before it."""
        places = (os.path.join(self._folder, *steps, digest[:2], digest[2:]) for steps in (("files", "md5"), ()))
        return next(filter(os.path.isfile, places), None)


class CachedBlob(Lazy):
    """Its size and identity come from the pointer, so an unchanged file need not be in the cache."""

    is_behind_pointer = True

    def __init__(self, stored: Stored, label: str) -> None:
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
        path = stored.cache.find(stored.identity)
        if path is None or stored.size not in (None, os.path.getsize(path)):
            raise Unresolved(f"{self._label} is tracked by DVC, and is not in its cache; {_FIX}", stored.identity)
        return FileBlob(path, self._label)


def read_pointer(pointer: str, content: bytes, cache: Cache) -> dict[str, Stored | Closed]:
    """By paths from the same root as the pointer's."""
    import yaml

    folder, found = posixpath.dirname(pointer), dict[str, Stored | Closed]()
    try:
        if len(content) > limits.MAX_POINTER_BYTES:
            raise ValueError
        # The loader in C can overflow its stack on a file that nests deeply.
        data = yaml.safe_load(decoded(content, "strict"))
        for stage in data.get("stages", {}).values() if posixpath.basename(pointer) == "dvc.lock" else [data]:
            for out in stage.get("outs") or ():
                path = posixpath.normpath(posixpath.join(folder, stage.get("wdir", ""), out["path"]))
                found |= {} if is_outside(path) else dict(_files(pointer, path, out, cache))
    except (yaml.YAMLError, AttributeError, KeyError, TypeError, ValueError, OSError, RecursionError):
        problem = f"is not a pointer that can be read; check {pointer} with `dvc status`"
        return {pointer.removesuffix(".dvc"): Closed(pointer, xxhash.xxh3_128_hexdigest(content), problem)}
    return found


def _files(pointer: str, path: str, out: dict[str, Any], cache: Cache) -> Iterator[tuple[str, Stored | Closed]]:
    listing = out.get("files")
    if listing is None:
        digest = _digest(out)
        if not digest.endswith(".dir"):
            yield path, Stored(pointer, digest, _size(out), cache)
            return
        if (listed := cache.find(digest)) is None:
            yield path, Closed(pointer, digest, f"is a folder tracked by DVC, and is not in its cache; {_FIX}")
            return
        with open(listed, "rb") as file:
            listing = json.load(file)
    for each in listing:
        if is_outside(each["relpath"]):
            raise ValueError
        yield posixpath.normpath(f"{path}/{each['relpath']}"), Stored(pointer, _digest(each), _size(each), cache)


def _digest(entry: dict[str, Any]) -> str:
    if not _DIGEST.fullmatch(entry["md5"]):
        raise ValueError
    return str(entry["md5"])


def _size(entry: dict[str, Any]) -> int | None:
    return size if isinstance(size := entry.get("size"), int) and size >= 0 else None
