"""Which files of a folder are its weights. This is the light half, for the formats that come in such folders."""

import posixpath
import re
from functools import partial

from protodump.model.blob import Blob
from protodump.model.folder_files import CONFIGS
from protodump.readers.format import FolderRule
from protodump.sources.text import decoded

DISTRIBUTED_DATA = ".distcp"
_USUAL_STEMS = ("model", "pytorch_model", "diffusion_pytorch_model", "adapter_model")
_SHARD = re.compile(r"-\d{5}-of-\d{5}(?=\.)")
# A variant, such as fp16, is named after "index" or, by older versions of diffusers, before it.
_INDEX = re.compile(r"(?P<stem>.+)(?P<suffix>\.safetensors|\.bin)(?P<before>\.[^.]+)?\.index(?P<after>\.[^.]+)?\.json")


def index_names(suffix: str) -> tuple[str, ...]:
    return f"*{suffix}.index.json", f"*{suffix}.index.*.json", f"*{suffix}.*.index.json"


def _whole_name(name: str) -> str:
    """That of the one file which would hold the weights of an index or a shard, such as model.fp16.safetensors."""
    if index := _INDEX.fullmatch(name):
        return index["stem"] + (index["before"] or index["after"] or "") + index["suffix"]
    return _SHARD.sub("", name)


def main_name(suffix: str, names: list[str]) -> str | None:
    """The index or the one file of weights. A folder without a configuration needs an index to be a model."""
    indexes = [name for name in names if _INDEX.fullmatch(name) and _whole_name(name).endswith(suffix)]
    found = list(indexes)
    if not set(names).isdisjoint(CONFIGS):
        found += [name for name in names if name.endswith(suffix) and not _SHARD.search(name)]
    usual = [name for stem in _USUAL_STEMS for name in found if _whole_name(name) == stem + suffix]
    if usual:
        return usual[0]
    if len(found) != 1:
        return None
    # Many things are called .bin.
    is_weights = indexes or suffix != ".bin" or found[0].partition(".")[0] in _USUAL_STEMS
    return found[0] if is_weights else None


def is_shard(name: str) -> bool:
    return _SHARD.search(name) is not None


def is_of_main_weights(name: str, names: list[str]) -> bool:
    """Whether a file is the weights of the folder that has these names, their index or one of their shards."""
    mains = filter(None, (main_name(suffix, names) for suffix in (".safetensors", ".bin")))
    return _whole_name(name) in map(_whole_name, mains)


def shards_by_index(paths: list[str]) -> dict[str, str]:
    """For each shard, the index that is named for it."""
    indexes = {_whole_name(path): path for path in paths if path.endswith(".json") and _INDEX.fullmatch(path)}
    shards = [path for path in paths if "-of-" in path and _SHARD.search(posixpath.basename(path))]
    return {path: indexes[_whole_name(path)] for path in shards if _whole_name(path) in indexes}


def _members(suffix: str, paths: list[str]) -> dict[str, str]:
    by_folder: dict[str, list[str]] = {}
    for path in paths:
        if path.endswith((suffix, ".json")):
            by_folder.setdefault(posixpath.dirname(path), []).append(posixpath.basename(path))
    found: dict[str, str] = {}
    for folder, names in by_folder.items():
        if main := main_name(suffix, names):
            shards = [shard for shard, index in shards_by_index(names).items() if index == main]
            found |= {posixpath.join(folder, name): folder for name in (main, *shards)}
    return found


def folder_rule(suffix: str, description: str) -> FolderRule:
    return FolderRule(
        description, lambda names: "" if main_name(suffix, names) else None, partial(_members, suffix), comes_first=True
    )


def is_distributed(names: list[str]) -> bool:
    """Whether torch.distributed.checkpoint wrote the folder."""
    return any(name.endswith(DISTRIBUTED_DATA) for name in names)


def has_weights(names: list[str]) -> bool:
    return bool(main_name(".safetensors", names) or main_name(".bin", names)) or is_distributed(names)


def is_index(blob: Blob, suffix: str) -> bool:
    if b"{" not in blob.head(16):
        return False
    head = decoded(blob.head(1 << 16), "replace")
    pattern = rf'\A\W*(metadata".*")?weight_map"\s*:\s*{{\s*"[^"]*"\s*:\s*"[^"]*{re.escape(suffix)}"'
    return re.match(pattern, head, re.DOTALL) is not None
