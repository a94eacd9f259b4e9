"""Tensors that older versions of transformers saved and newer ones compute: positions, masks and rotary frequencies."""

import contextlib
from dataclasses import replace

import xxhash

from protodump.analysis.configs.implied import ModelConfig, is_known, value_of
from protodump.base.errors import Unreadable
from protodump.model.graph import Model
from protodump.model.tensor import Tensor

_MOST_VALUES = 1 << 26
# Frequencies were often saved in half precision.
_ROUNDING = 2**-7


def without_computed_buffers(model: Model, other: Model) -> Model:
    """One that the other folder lacks becomes a note, if it holds just what would be computed."""
    config = model.config
    if model.files is None or not (is_known(config) and "config" in other.remainder):
        return model
    names = {tensor.name for tensor in other.variables}
    computed = {tensor for tensor in model.variables if tensor.name not in names and _is_computed(tensor, config)}
    if not computed:
        return model
    kept = [tensor for tensor in model.variables if tensor not in computed]
    notes = {"buffers that transformers computes": sorted(tensor.name for tensor in computed)}
    return replace(model, variables=kept, notes=model.notes | notes)


def _is_computed(tensor: Tensor, config: ModelConfig) -> bool:
    name = f".{tensor.name}"
    if not 0 < tensor.count <= _MOST_VALUES or not tensor.dtype.startswith(("bool", "int", "uint8", "float", "bfloat")):
        return False
    with contextlib.suppress(Unreadable, TypeError, ValueError, ArithmeticError):
        if name.endswith(".position_ids"):
            return _counts_up(tensor)
        if name.endswith((".attn.bias", ".attention.bias", ".attn.causal_mask")) and len(tensor.shape) == 4:
            return _is_causal_mask(tensor)
        if name.endswith(".masked_bias") and not tensor.shape:
            return all(value <= -9000 for value in tensor.values() or [0])
        if name.endswith(".rotary_emb.inv_freq"):
            return _are_frequencies(tensor, config)
    return False


def _counts_up(tensor: Tensor) -> bool:
    """By its digest, which a snapshot has too."""
    import numpy as np

    return tensor.digest() == xxhash.xxh3_128_hexdigest(np.arange(tensor.count, dtype=tensor.dtype).tobytes())


def _is_causal_mask(tensor: Tensor) -> bool:
    import numpy as np

    side = tensor.shape[-1]
    if tensor.shape != (1, 1, side, side):
        return False
    return tensor.digest() == xxhash.xxh3_128_hexdigest(np.tri(side, dtype=tensor.dtype).tobytes())


def _are_frequencies(tensor: Tensor, config: ModelConfig) -> bool:
    base = config.get("rotary_emb_base") or value_of(config, "rope_theta")
    values = tensor.values() if len(tensor.shape) == 1 else None
    return values is not None and all(
        abs(value * base ** (at / len(values)) - 1) <= _ROUNDING for at, value in enumerate(values)
    )
