"""The light half of safetensors."""

from protodump.model.blob import Blob
from protodump.model.dialect import Dialect
from protodump.readers.format import Format
from protodump.readers.model_folders import layout

SUFFIX = ".safetensors"
SAFETENSORS_DIALECT = Dialect("safetensors", is_weight_file=True)


def _is_safetensors(blob: Blob) -> bool:
    """There is no magic number, but the header's length ends in zeros, and then JSON starts."""
    head = blob.head(32)
    is_file = head[4:9] == b"\0\0\0\0{" and head[9:].lstrip()[:1] in (b'"', b"}", b"")
    return is_file or layout.is_index(blob, SUFFIX)


FORMATS = (
    Format(
        "safetensors",
        "protodump.readers.safetensors.reader:read",
        dialects=(SAFETENSORS_DIALECT,),
        has_signature=_is_safetensors,
        sure_names=(f"*{SUFFIX}", *layout.index_names(SUFFIX)),
        reads_by_name=True,
        folder=layout.folder_rule(SUFFIX, "safetensors model"),
        git_patterns=(f"*{SUFFIX}",),
    ),
)
