"""The files of a model's folder, apart from its weights and its tokenizer."""

from dataclasses import dataclass
from enum import auto

from protodump.base.words import Word
from protodump.model.dialect import Dialect
from protodump.model.tensor import Tensor

# The configurations that every release has read.
CONFIGS = ("config.json", "adapter_config.json", "generation_config.json")
FOLDER_DIALECT = Dialect("a model's folder", is_weight_file=True)  # of one that is taken without any weights


class FileSort(Word):
    DATA = auto()  # JSON or YAML. What it says is in the model's remainder, and is compared there
    BYTES = auto()
    NOTE = auto()  # bytes that cannot change what the model computes, such as its card


@dataclass(slots=True, eq=False)
class FolderFile:
    sort: FileSort
    content: Tensor | None = None  # of those that are compared as bytes
    damage: str = ""  # why one that is named as data is none


def data_key(path: str) -> str:
    """The key of a file's data in the remainder."""
    return path.removesuffix(".json")
