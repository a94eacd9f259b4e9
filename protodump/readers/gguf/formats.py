"""The light half of GGUF."""

import re

from protodump.model.dialect import Dialect
from protodump.readers.format import Format

MAGIC = b"GGUF"
GGUF_DIALECT = Dialect(
    "GGUF",
    settle="protodump.readers.gguf.settling:settle",
    recipes="protodump.readers.gguf.recipes.prescribing:prescribe",
    is_weight_file=True,
)
_PART = re.compile(r"(?i)-\d{5}(?=-of-\d{5}\.gguf\Z)")


def part_name(path: str, number: int) -> str | None:
    """That of another part of the same split model. They count from 1."""
    return _PART.sub(f"-{number:05d}", path) if _PART.search(path) else None


FORMATS = (
    Format(
        "gguf",
        "protodump.readers.gguf.reader:read",
        dialects=(GGUF_DIALECT,),
        # A version number follows, in either byte order.
        has_signature=lambda blob: blob.head(4) == MAGIC and blob.read(5, 2) == b"\0\0",
        sure_names=("*.gguf",),
        reads_by_name=True,
        first_part=lambda path: part_name(path, 1),
        git_patterns=("*.gguf",),
    ),
)
