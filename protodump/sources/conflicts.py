"""Merge conflicts, which leave a model with two sides and no content."""

import shlex

from protodump.model.blob import CHUNK, Blob


def has_markers(blob: Blob) -> bool:
    # The pieces overlap, so that none of the markers is cut.
    return any(b"\n<<<<<<< " in b"\n" * (at == 0) + blob.read(at, CHUNK + 16) for at in range(0, blob.size, CHUNK))


def advice(path: str) -> str:
    """`path` is as `REV:path` takes it."""
    ours, theirs = (shlex.quote(f":{stage}:{path}") for stage in (2, 3))
    return f"has a merge conflict; compare its sides with `protodump diff {ours} {theirs}`"
