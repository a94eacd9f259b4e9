"""Git LFS pointers: small text files that stand in for large ones."""

import re
from typing import NamedTuple

from protodump.model.blob import Blob

FIX = "run `git lfs pull`, or set `lfs: true` on actions/checkout"
_START = b"version https://git-lfs"
_MOST_BYTES = 1024


class Pointer(NamedTuple):
    content: bytes
    oid: str
    size: int


def is_pointer(blob: Blob) -> bool:
    return blob.size <= _MOST_BYTES and blob.head(len(_START)) == _START


def read_pointer(blob: Blob) -> Pointer | None:
    """None for a damaged one."""
    content = blob.whole()
    found = re.search(rb"oid sha256:([0-9a-f]{64})\s+size ([0-9]{1,18})", content)
    return Pointer(content, found[1].decode(), int(found[2])) if found else None
