"""A base model with an adapter applied, as peft would merge it. No weight is read until it is compared."""

import posixpath
from collections import Counter
from dataclasses import replace
from typing import Any

from protodump.analysis.values.arrays import pieces
from protodump.base.errors import Malformed, ProtodumpError
from protodump.base.spelling import nearest
from protodump.model.graph import Model
from protodump.model.tensor import Tensor
from protodump.readers import data_files
from protodump.readers.adapters.merging import FLOATS, Merger, Misfit, lies_turned
from protodump.readers.adapters.parts import AdapterParts, sorted_parts
from protodump.readers.adapters.settings import LoraSettings
from protodump.readers.adapters.targets import HEAD, Targets
from protodump.readers.load import find_source, load
from protodump.sources.source import Source

_CONFIG = "adapter_config.json"
_DTYPE_KEYS = ("dtype", "torch_dtype")
_WEIGHTS = ("adapter_model.safetensors", "adapter_model.bin")


def with_adapter(base: Model, adapter: str, new: Model) -> Model:
    """`new` is what it will be compared with. That says how it was saved, and in which precision it may be merged."""
    if base.snapshot_of:
        raise ProtodumpError(f"{base.label} is a snapshot, which has no values to apply {adapter} to; give the model")
    if base.format not in ("safetensors", "pytorch", "pytorch-distributed"):
        raise ProtodumpError(
            f"an adapter is applied to OLD, and {base.label} is {base.format}; give the checkpoint that it was"
            " trained on as OLD"
        )
    if base.unread:
        raise ProtodumpError(f"{adapter} cannot be applied to {base.label}: {next(iter(base.unread.values()))}")
    try:
        settings, tensors = _read(find_source(adapter))
        all_parts = sorted_parts(tensors)
        applied = _Application(base, new, settings, all_parts).model()
    except Malformed as error:
        raise ProtodumpError(f"the adapter {adapter} {error}") from None
    except Misfit as error:
        raise ProtodumpError(f"the adapter {adapter} does not fit {base.label}: {error}; give its own base") from None
    warnings = list(base.warnings)
    if all(_is_zero(parts.up) or _is_zero(parts.down) for parts in all_parts if parts.up and parts.down):
        warnings.append(f"the updates of {adapter} are all zeros, as they are before training")
    return replace(applied, label=f"{base.label} + {adapter}", warnings=warnings)


def _is_zero(tensor: Tensor) -> bool:
    return not any(piece.any() for piece in pieces(tensor))


def _read(source: Source) -> tuple[LoraSettings, list[Tensor]]:
    """From its folder, or from either of its files."""
    folder, names = source.folder, source.folder.files()
    if _CONFIG not in names:
        inner = [path for path in folder.files(deep=True) if posixpath.basename(path) == _CONFIG]
        fix = f"did you mean its {posixpath.dirname(inner[0])}?" if inner else "give the folder that peft saved"
        raise Malformed(f"has no {_CONFIG}; {fix}")
    try:
        config = data_files.json_object(folder.side_file(_CONFIG))
    except Malformed as error:
        raise Malformed(f"cannot be read: in {_CONFIG}, {error}") from None
    settings = LoraSettings(config)
    if source.name in ("", _CONFIG):
        name = next((name for name in _WEIGHTS if name in names), None)
        if name is None:
            raise Malformed(f"has no {' or '.join(_WEIGHTS)}; give the folder that peft saved")
        source = Source(source.label, name, folder.side_file(name), folder)
    tensors = load(source).variables
    for tensor in tensors:
        if not tensor.is_numeric():
            raise Malformed(f"has no numbers in {tensor.name}; save it again")
    return settings, tensors


def _usual_float(model: Model) -> list[str]:
    """The dtype that most of its values have, if any is a float."""
    counts = Counter[str]()
    for _, tensor in model.tensors():
        if tensor.dtype in FLOATS:
            counts[tensor.dtype] += tensor.count
    return [dtype for dtype, _ in counts.most_common(1)]


def _with_dtypes_of(new: dict[str, Any], config: dict[str, Any], true_dtypes: list[str]) -> dict[str, Any]:
    """A merge may be saved in any float. A model of several parts states that for each."""
    found = dict(config)
    for key, value in new.items():
        if key in _DTYPE_KEYS and value in true_dtypes:
            found = {name: own for name, own in found.items() if name not in _DTYPE_KEYS} | {key: value}
        elif isinstance(value, dict) and isinstance(config.get(key), dict):
            found[key] = _with_dtypes_of(value, config[key], true_dtypes)
    return found


class _Application:
    def __init__(self, base: Model, new: Model, settings: LoraSettings, all_parts: list[AdapterParts]) -> None:
        self._base, self._new, self._settings = base, new, settings
        self._new_names = {tensor.name for tensor in new.variables}
        self._targets = Targets(base, [parts.name for parts in all_parts if parts.down])
        self._tensors = list(base.variables)
        self._parts: dict[Tensor, list[AdapterParts]] = {}
        self._has_head = any(self._targets.is_tied_head(parts.name) for parts in all_parts)
        # peft passes over the setting for a table whose name it does not know.
        self._keeps_tying = settings.keeps_tying and self._has_head
        self._is_untied = self._unties(all_parts)
        if self._is_untied:
            self._add_head(all_parts)
        for parts in all_parts:
            self._place(parts)

    def _unties(self, all_parts: list[AdapterParts]) -> bool:
        """peft parts a tied head from the table of tokens if it trained one of them whole. Some do so by hand."""
        targets = self._targets
        tied = [
            parts
            for parts in all_parts
            if targets.is_tied_head(parts.name) or (targets.embedding and targets.find(parts.name) is targets.embedding)
        ]
        if not tied or not (self._has_head or (targets.writes_text and targets.is_tied_head(HEAD))):
            return False
        is_trained_apart = any(self._settings.saves(parts.module) for parts in tied) and not self._keeps_tying
        return is_trained_apart or self._new.config.get("tie_word_embeddings") is False

    @property
    def _has_head_of_its_own(self) -> bool:
        return self._is_untied and not self._keeps_tying

    def _add_head(self, all_parts: list[AdapterParts]) -> None:
        name = next((parts.name for parts in all_parts if self._targets.is_tied_head(parts.name)), HEAD)
        if self._targets.embedding and self._targets.find(name) is None:
            self._tensors.append(replace(self._targets.embedding, name=name))

    def _place(self, parts: AdapterParts) -> None:
        targets = self._targets
        target = targets.find(parts.name)
        if targets.is_tied_head(parts.name) and not self._has_head_of_its_own:
            target = targets.embedding
        elif target is None:
            target = next((tensor for tensor in self._tensors if tensor.name == parts.name), None)
        if target is None and parts.saved and self._settings.saves(parts.module):
            target = parts.saved = replace(parts.saved, name=parts.name)
            self._tensors.append(target)
        if target is None:
            meant = nearest(parts.name, [tensor.name for tensor in self._base.variables])
            raise Misfit(f"that has no {parts.name}" + (f" (the nearest is {meant})" if meant else ""))
        self._parts.setdefault(target, []).append(parts)

    def _are_squares_turned(self) -> bool:
        """The setting is that of whichever module peft met last, so the oblong weights of the layers come first."""
        for target, all_parts in self._parts.items():
            is_in_layer = any(map(str.isdecimal, target.name.split(".")))
            is_turned = lies_turned(target, all_parts[0])
            if is_in_layer and not all_parts[0].is_embedding and is_turned is not None:
                return is_turned
        return self._settings.is_fan_in_fan_out or self._targets.config.get("model_type") == "gpt2"

    def model(self) -> Model:
        precisions = [*_usual_float(self._base), *_usual_float(self._new)]
        merger = Merger(self._settings, precisions, self._are_squares_turned())
        merged = {target: merger.merged(target, all_parts) for target, all_parts in self._parts.items()}
        embedding = self._targets.embedding
        if embedding in merged and not self._has_head_of_its_own:
            heads = [tensor for tensor in self._tensors if self._targets.is_tied_head(tensor.name)]
            merged |= {head: replace(merged[embedding], name=head.name) for head in heads}
        variables = [self._named_as_saved(merged.get(tensor, tensor)) for tensor in self._tensors]
        return replace(self._base, variables=variables, remainder=self._base.remainder | self._config())

    def _config(self) -> dict[str, Any]:
        """As saving the merge would leave it."""
        config = self._targets.config
        if not config:
            return {}
        config = _with_dtypes_of(self._new.config, config, _usual_float(self._new))
        return {"config": config | {"tie_word_embeddings": False} if self._is_untied else config}

    def _named_as_saved(self, tensor: Tensor) -> Tensor:
        """A base without the prefix of the model that was trained gains it in the merge."""
        name = self._targets.lacking_prefix + tensor.name
        is_renamed = name in self._new_names and tensor.name not in self._new_names
        return replace(tensor, name=name) if is_renamed else tensor
