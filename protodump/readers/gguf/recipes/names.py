"""Take the names of a checkpoint's weights and of a GGUF file's apart, into the terms of the recipes."""

import re
from typing import NamedTuple

_WRAPPERS = re.compile(r"(?:(?:model|language_model|text_model|transformer|backbone|bert|module|_orig_mod)\.)*")
_LAYER = re.compile(r"(?:layers|h|encoder\.layer)\.([0-9]{1,6})\.")
_EXPERT = re.compile(r"(?<=\.experts\.)[0-9]{1,6}(?=\.)")
_BLOCK = re.compile(r"blk\.(0|[1-9][0-9]{0,5})\.")
_SUFFIXES = {"weight": ".weight", "bias": ".bias", "gamma": ".weight", "beta": ".bias"}
_BARE_TARGETS = ("ssm_a", "ssm_d", "ssm_dt.bias")  # they take no suffix
_PREDICTOR = "mtp."

# What the converter is right to leave out, and why.
_DROPPED = {
    r"(.*\.)?(inv_freq|position_ids|masked_bias|attn\.bias)|rope\.freqs": "a buffer that llama.cpp computes",
    r"cls\.(predictions|seq_relationship)\..*": "a pre-training head",
    r"(visual|vision_\w+|multi_modal_projector|audio_tower)\..*": "llama.cpp keeps it in a file of its own",
}


class SourceName(NamedTuple):
    stem: str  # as the recipes have it
    suffix: str
    layer: int | None
    expert: int | None
    is_of_predictor: bool  # of the layers that predict further tokens


class TargetName(NamedTuple):
    stem: str
    suffix: str = ".weight"
    layer: int | None = None

    def __str__(self) -> str:
        return self.stem + self.suffix if self.layer is None else f"blk.{self.layer}.{self.stem}{self.suffix}"


def _unwrapped(name: str) -> str:
    return _WRAPPERS.sub("", name, count=1)


def source_name(name: str, own_layers: int) -> SourceName:
    """A predictor's layers are numbered on from the model's own."""
    rest, layer, expert = _unwrapped(name), None, None
    is_of_predictor = rest.startswith(_PREDICTOR)
    if is_of_predictor:
        rest, layer = rest.removeprefix(_PREDICTOR), own_layers
    if found := _LAYER.match(rest):
        rest, layer = rest[found.end() :], (layer or 0) + int(found[1])
    if found := _EXPERT.search(rest):
        rest, expert = _EXPERT.sub("E", rest, count=1), int(found[0])
    stem, _, last = rest.rpartition(".")
    if last not in _SUFFIXES:
        stem = rest
    return SourceName(
        stem if layer is None else f"L.{stem}", _SUFFIXES.get(last, ".weight"), layer, expert, is_of_predictor
    )


def target_name(target: str, source: SourceName) -> TargetName:
    return TargetName(target, "" if target in _BARE_TARGETS else source.suffix, source.layer)


def target_stem(name: str) -> str:
    """Of a tensor of a GGUF file."""
    block = _BLOCK.match(name)
    rest = name[block.end() :] if block else name
    return rest if rest in _BARE_TARGETS else rest.removesuffix(".weight").removesuffix(".bias")


def why_dropped(name: str) -> str:
    return next((reason for pattern, reason in _DROPPED.items() if re.fullmatch(pattern, _unwrapped(name))), "")
