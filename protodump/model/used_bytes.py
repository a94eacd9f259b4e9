"""Which bytes of its files a model uses. The others are compared too, since another program may read them.

| header | weight | 0 0 0 | weight | anything else |
                    padding          unused
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

import xxhash

from protodump.base.errors import Unreadable
from protodump.model.blob import Blob, Slice
from protodump.model.remainder import Remainder

UNUSED_BYTES = "unused bytes"
ByteRange = tuple[int, int]  # a start and an end


class UsedBytes(NamedTuple):
    file: Blob
    spans: Callable[[], Iterable[ByteRange]] = tuple  # asked for late, since finding them may open a side file

    def gaps(self) -> Iterator[Blob]:
        reached, size = 0, self.file.size
        for start, end in sorted([*self.spans(), (size, size)]):
            if reached < min(start, size):
                yield Slice(self.file, reached, min(start, size) - reached)
            reached = max(reached, end)


def unused_bytes(files: Sequence[UsedBytes], beside: Sequence[UsedBytes] = ()) -> Remainder:
    """Their size and a digest that does not depend on where they lie; nothing if there are none.

    A file that is known to equal one of `beside` is left unread, since reading it may be a download.
    """
    known = {_identity(used.file) for used in beside} - {None}
    found = sorted(gap for used in files if _identity(used.file) not in known for gap in _digests(used))
    if not found:
        return {}
    digest = xxhash.xxh3_64_hexdigest(b"".join(digest for digest, _ in found))
    return {UNUSED_BYTES: f"{sum(size for _, size in found):,} B #{digest}"}


def _identity(file: Blob) -> Hashable | None:
    try:
        return file.identity
    except Unreadable:
        return None


def _digests(used: UsedBytes) -> list[tuple[bytes, int]]:
    """The digest and the size of each gap that is more than padding."""
    found = []
    try:
        for gap in used.gaps():
            hasher, is_padding = xxhash.xxh3_128(), True
            for chunk in gap.chunks():
                hasher.update(chunk)
                is_padding = is_padding and chunk == bytes(len(chunk))
            if not is_padding:
                found.append((hasher.digest(), gap.size))
    except Unreadable:
        # Such a file is reported with the weights that it holds.
        return []
    return found
