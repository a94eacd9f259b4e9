"""Merge conflicts, which leave a model with two sides and no content."""

import shlex

from protodump.model.blob import CHUNK, Blob


def has_markers(blob: Blob) -> bool:
    marker = b"<<<<<<< "
    if blob.read(0, len(marker)) == marker:
        return True
    # The pieces overlap, so that none of the markers is cut.
    return any(b"\n" + marker in blob.read(at, CHUNK + 16) for at in range(0, blob.size, CHUNK))


def advice(path: str) -> str:
    """`path` is as `REV:path` takes it."""
    ours, theirs = (shlex.quote(f":{stage}:{path}") for stage in (2, 3))
    return f"has a merge conflict; compare its sides with `protodump diff {ours} {theirs}`"
