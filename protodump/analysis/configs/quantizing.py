"""What a quantizer adds to a folder beside the weights. It goes with them, and so becomes notes."""

from dataclasses import replace

from protodump.base.errors import Unreadable
from protodump.model.blob import Filled, MemoryBlob
from protodump.model.folder_files import FileSort, data_key
from protodump.model.graph import Model
from protodump.model.packing import CONFIG_FILES, CONFIG_KEYS, activation_scales, is_not_read, is_packed
from protodump.model.remainder import PROPERTY_PREFIX, Remainder
from protodump.model.tensor import Tensor

_FILES = (*CONFIG_FILES, "recipe.yaml", "recipe.yml", "recipe.json", "quant_log.csv")
_PROPERTIES = tuple(PROPERTY_PREFIX + start for start in ("gptq_", "auto_gptq_", "quantized_by"))
# Kernels for packed weights compute in float16, so quantizers set these.
_DTYPE_KEYS = ("dtype", "torch_dtype")


def without_quantizing(model: Model, other: Model) -> Model:
    if not (is_packed(model) or is_packed(other)):
        return model
    is_repacked = _packings(model) != _packings(other)
    model = _without_dtype(model, other) if is_repacked else model
    # A loader needs the description, so one that is lost while the packing stays is a change.
    if is_packed(model) and (is_repacked or _is_described(other)):
        model = _without_description(model)
    if is_repacked:
        model = _without_added_tensors(model, other)
    return _with_shapes_of(model, other)


def _packings(model: Model) -> set[str]:
    return {tensor.dtype for tensor in model.variables if tensor.parts}


def _config(model: Model) -> Remainder:
    return model.config if model.files is not None else {}


def _is_described(model: Model) -> bool:
    return _without_description(model).remainder != model.remainder


def _without_keys(model: Model, keys: tuple[str, ...]) -> Model:
    """Of config.json, and of the configurations of a model's parts within it."""
    notes: Remainder = {}

    def without(config: Remainder, path: str) -> Remainder:
        kept = {}
        for key, value in config.items():
            if key in keys:
                notes[f"{path}.{key}"] = value
            elif isinstance(value, dict) and "model_type" in value:
                kept[key] = without(value, f"{path}.{key}")
            else:
                kept[key] = value
        return kept

    config = without(_config(model), "config")
    return replace(model, remainder=model.remainder | {"config": config}, notes=model.notes | notes) if notes else model


def _without_dtype(model: Model, other: Model) -> Model:
    """One that is left out would be taken from the weights, so both sides are given the same."""
    if not (_config(model) and _config(other)):
        return model
    model = _without_keys(model, _DTYPE_KEYS)
    return replace(model, remainder=model.remainder | {"config": _config(model) | {"dtype": "as packed"}})


def _without_description(model: Model) -> Model:
    model = _without_keys(model, CONFIG_KEYS)
    own_files = {path: file for path, file in (model.files or {}).items() if path in _FILES and not file.damage}
    keys = {*map(data_key, own_files), *(key for key in model.remainder if key.startswith(_PROPERTIES))}
    remainder = {key: value for key, value in model.remainder.items() if key not in keys}
    notes = model.notes | {key: value for key, value in model.remainder.items() if key in keys}
    files = None if model.files is None else {path: file for path, file in model.files.items() if path not in own_files}
    if files is not None:
        files |= {path: replace(file, sort=FileSort.NOTE) for path, file in own_files.items() if file.content}
    return replace(model, remainder=remainder, notes=notes, files=files)


def _without_added_tensors(model: Model, other: Model) -> Model:
    """The scales of activations, and the biases of zeros that early GPTQ files give to layers that have none."""
    names = {tensor.name for tensor in other.variables}
    biases = {tensor.name.removesuffix("weight") + "bias" for tensor in model.variables if tensor.parts}
    scales = activation_scales(model)
    lone = [tensor for tensor in model.variables if tensor.name not in names]
    added = {tensor for tensor in lone if tensor in scales or (tensor.name in biases and _is_all_zeros(tensor))}
    if not added:
        return model
    kept = [tensor for tensor in model.variables if tensor not in added]
    notes = {"tensors that its quantizer added": sorted(tensor.name for tensor in added)}
    return replace(model, variables=kept, notes=model.notes | notes)


def _is_all_zeros(tensor: Tensor) -> bool:
    zeros = Tensor("", tensor.dtype, tensor.shape, Filled(MemoryBlob(b""), b"\0", tensor.nominal_bytes))
    try:
        return tensor.digest() == zeros.digest()
    except Unreadable:
        return False


def _with_shapes_of(model: Model, other: Model) -> Model:
    """The shape in which an unknown method stores a weight says nothing of its own, and so is no change."""
    shapes = {tensor.name: tensor.shape for tensor in other.variables if not is_not_read(tensor)}
    variables = [
        replace(tensor, shape=shapes[tensor.name]) if is_not_read(tensor) and tensor.name in shapes else tensor
        for tensor in model.variables
    ]
    return replace(model, variables=variables)
