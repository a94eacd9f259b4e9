"""The light half of PyTorch's files."""

import posixpath
import re

from protodump.model.blob import Blob
from protodump.model.dialect import Dialect
from protodump.readers.format import ZIP, FolderRule, Format
from protodump.readers.model_folders import layout
from protodump.readers.model_folders.layout import DISTRIBUTED_DATA

SHARD_SUFFIX = ".bin"
CHECKPOINT_DIALECT = Dialect("PyTorch file", is_weight_file=True)
LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
# The first entry of torch.save's archives, or of torch.jit.save's.
_FIRST_ENTRY = re.compile(rb"(?s).{30}[^/]*/(data\.pkl|data/\d|code/|extra/|constants|version|byteorder|\.data/|\.\w+)")
DISTRIBUTED_INDEX = ".metadata"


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


def rank_of_index(name: str) -> str | None:
    """For the index of a distributed checkpoint that one rank wrote on its own."""
    found = re.fullmatch(r"__(\d+)\.metadata", name)
    return found[1] if found else None


def _is_distributed_index(blob: Blob) -> bool:
    head = blob.head(96)
    return head.startswith(b"\x80") and re.search(rb"torch\.distributed\.[\w.]*checkpoint\.metadata", head) is not None


def _distributed_members(paths: list[str]) -> dict[str, str]:
    folders = {posixpath.dirname(path) for path in paths if path.endswith(DISTRIBUTED_DATA)}
    members = {}
    for path in paths:
        folder, name = posixpath.split(path)
        if folder in folders and (name.endswith(DISTRIBUTED_DATA) or name == DISTRIBUTED_INDEX or rank_of_index(name)):
            members[path] = folder
    return members


FORMATS = (
    Format(
        "pytorch",
        "protodump.readers.pytorch.reader:read",
        dialects=(CHECKPOINT_DIALECT,),
        has_signature=_is_pytorch,
        usual_names=("*.pt", "*.pth", "pytorch_model*.bin", *layout.index_names(SHARD_SUFFIX)),
        folder=layout.folder_rule(SHARD_SUFFIX, "pytorch_model.bin"),
        git_patterns=("*.pt", "*.pth", "*.ckpt", "pytorch_model*.bin"),
    ),
    Format(
        "pytorch-distributed",
        "protodump.readers.pytorch.distributed:read",
        has_signature=_is_distributed_index,
        side_file_names=(f"*{DISTRIBUTED_DATA}",),
        main_file_beside=lambda name: DISTRIBUTED_INDEX if name.endswith(DISTRIBUTED_DATA) else None,
        folder=FolderRule(
            "distributed checkpoint",
            main_file=lambda names: "" if layout.is_distributed(names) else None,
            members=_distributed_members,
            comes_first=True,
        ),
    ),
)
