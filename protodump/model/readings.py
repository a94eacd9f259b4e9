"""Compare a model with a snapshot that an earlier release wrote.

Reading 1 is how the first release read files, and each later one sees more:

2. It joins a checkpoint's slices, reads V1 checkpoints and assets.extra, and keeps the order of a domain's imports.
3. It adds up a sparse tensor's repeated indices, and keeps unused bytes and the parts that are named below.
   It reads a packed weight as one tensor.

A snapshot cannot be read again, so the model is seen the old way instead, and what that leaves out is named.
"""

from dataclasses import replace

from protodump.model.folder_files import CONFIGS, FileSort, data_key
from protodump.model.graph import Model
from protodump.model.tensor import Tensor
from protodump.model.tokenizer import path_of
from protodump.model.used_bytes import UNUSED_BYTES, unused_bytes

# Each starts keys of a model's remainder that came with reading 3.
ORDER = "stored order"
CODE = "scripted code"
DISCARDED = "discarded values"
OTHER_GRAPHS = "other graphs"
EXTRA_FILE = "extra file"
_SINCE_THIRD = (UNUSED_BYTES, ORDER, CODE, DISCARDED, OTHER_GRAPHS, EXTRA_FILE)
_PLAIN_FLOATS = ("float32", "float16", "bfloat16")


def read_alike(model: Model, other: Model) -> tuple[Model, list[str]]:
    """The model as the other's reader would have read it, and the parts that this leaves out."""
    left_out: list[str] = []
    if other.reading < 3:
        model = _with_packed_parts(model, other)
    for reading, undo in sorted(model.earlier_readings, key=lambda step: -step[0]):
        if other.reading < reading:
            model, parts = undo(model)
            left_out += parts
    if other.reading < 3 <= model.reading:
        model, parts = _before_third(model, other)
        left_out += parts
    if other.snapshot_of and other.files is None and model.files is not None:
        model, parts = _without_folder(model, other)
        left_out += parts
    return model, left_out


def _with_packed_parts(model: Model, other: Model) -> Model:
    """A weight stays whole where the snapshot is of one that was not packed."""
    plain = {(tensor.name, tensor.shape) for tensor in other.variables if tensor.dtype in _PLAIN_FLOATS}
    variables: list[Tensor] = []
    for tensor in model.variables:
        variables += tensor.parts if tensor.parts and (tensor.name, tensor.shape) not in plain else [tensor]
    return replace(model, variables=variables)


def _without_folder(model: Model, other: Model) -> tuple[Model, list[str]]:
    """Of all that a folder holds beside its weights, earlier releases read only three configurations."""
    files = model.files or {}
    unseen = [path for path in files if not (path in CONFIGS and model.dialect.is_weight_file)]
    keys = {data_key(path) for path in unseen if files[path].sort == FileSort.DATA}
    remainder = {key: value for key, value in model.remainder.items() if key not in keys}
    notes = {
        key: value for key, value in model.notes.items() if key in other.notes or key.rpartition(".")[0] not in keys
    }
    left_out = [*map(path_of, model.tokenizers), *(path for path in unseen if files[path].sort != FileSort.NOTE)]
    return replace(model, remainder=remainder, notes=notes, tokenizers={}, files=None), left_out


def _before_third(model: Model, other: Model) -> tuple[Model, list[str]]:
    remainder, left_out = {}, set()
    for key, value in (model.remainder | unused_bytes(model.used_bytes)).items():
        part = next((part for part in _SINCE_THIRD if key == part or key.startswith(f"{part} ")), None)
        if part is None or key in other.remainder:
            remainder[key] = value
        else:
            left_out.add(part)
    return replace(model, remainder=remainder, used_bytes=[]), sorted(left_out)
