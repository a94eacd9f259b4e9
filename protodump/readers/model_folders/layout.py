"""Which files make up a model folder. This is the light half, for the formats that come in such folders."""

import posixpath
import re
from functools import partial

from protodump.model.blob import Blob
from protodump.readers.format import FolderRule
from protodump.sources.text import decoded

INDEX = ".index.json"
CONFIGS = ("config.json", "adapter_config.json", "generation_config.json")
_USUAL_STEMS = ("model", "pytorch_model", "diffusion_pytorch_model", "adapter_model")
_SHARD = re.compile(r"-\d{5}-of-\d{5}(?=\.)")


def main_name(suffix: str, names: list[str]) -> str | None:
    """The index or the one file of weights. A folder without a configuration needs an index to be a model."""
    indexes = [each for each in names if each.endswith(suffix + INDEX)]
    whole = [each for each in names if each.endswith(suffix) and not _SHARD.search(each)]
    found = indexes + (whole if not set(names).isdisjoint(CONFIGS) else [])
    usual = [name for stem in _USUAL_STEMS for name in found if name.removesuffix(INDEX) == stem + suffix]
    # Many things are called .bin.
    return usual[0] if usual else found[0] if len(found) == 1 and (indexes or suffix != ".bin") else None


def _members(suffix: str, paths: list[str]) -> dict[str, str]:
    by_folder: dict[str, list[str]] = {}
    for path in paths:
        if path.endswith((suffix, ".json")):
            by_folder.setdefault(posixpath.dirname(path), []).append(posixpath.basename(path))
    found: dict[str, str] = {}
    for folder, names in by_folder.items():
        if main := main_name(suffix, names):
            shards = [each for each in names if _SHARD.search(each) and _SHARD.sub("", each) + INDEX == main]
            found |= {posixpath.join(folder, each): folder for each in (main, *shards, *set(names) & set(CONFIGS))}
    return found


def folder_rule(suffix: str, description: str) -> FolderRule:
    return FolderRule(description, lambda names: "" if main_name(suffix, names) else None, partial(_members, suffix))


def is_index(blob: Blob, suffix: str) -> bool:
    if b"{" not in blob.head(16):
        return False
    head = decoded(blob.head(1 << 16), "replace")
    pattern = rf'\A\W*(metadata".*")?weight_map"\s*:\s*{{\s*"[^"]*"\s*:\s*"[^"]*{re.escape(suffix)}"'
    return re.match(pattern, head, re.DOTALL) is not None
