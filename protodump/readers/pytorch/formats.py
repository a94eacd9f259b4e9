"""The light half of PyTorch's files."""

import re

from protodump.model.blob import Blob
from protodump.model.dialect import Dialect
from protodump.readers.format import Format
from protodump.readers.model_folders import layout

SHARD_SUFFIX = ".bin"
CHECKPOINT_DIALECT = Dialect("PyTorch file", is_weight_file=True)
ZIP = b"PK\x03\x04"
LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
# The first entry of torch.save's archives, or of torch.jit.save's.
_FIRST_ENTRY = re.compile(rb"(?s).{30}[^/]*/(data\.pkl|data/\d|code/|extra/|constants|version|byteorder|\.data/|\.\w+)")


def is_legacy(blob: Blob) -> bool:
    head = blob.head(32)
    return head.startswith(b"\x80") and LEGACY_MAGIC.to_bytes(10, "little") in head


def _is_pytorch(blob: Blob) -> bool:
    head = blob.head(512)
    if not head.startswith(ZIP):
        return is_legacy(blob) or layout.is_index(blob, SHARD_SUFFIX)
    from protodump.readers.pytorch.archive import has_pickle

    found = has_pickle(blob)
    return _FIRST_ENTRY.match(head) is not None if found is None else found


FORMATS = (
    Format(
        "pytorch",
        "protodump.readers.pytorch.reader:read",
        dialects=(CHECKPOINT_DIALECT,),
        has_signature=_is_pytorch,
        usual_names=("*.pt", "*.pth", "pytorch_model*.bin", "*.bin" + layout.INDEX),
        folder=layout.folder_rule(SHARD_SUFFIX, "pytorch_model.bin"),
        git_patterns=("*.pt", "*.pth", "*.ckpt", "pytorch_model*.bin"),
    ),
)
