"""Packed checkpoints: the cases that the quantizers' own libraries wrote, and GPTQ written by hand to its layout."""

import json
from functools import cache

import ml_dtypes
import numpy as np

from benchmarks.inputs import ROOT
from tests.support.weight_files import with_header

_DTYPES = {"F32": np.float32, "F16": np.float16, "BF16": ml_dtypes.bfloat16, "F8_E4M3": ml_dtypes.float8_e4m3fn}
_DTYPES |= {"I64": np.int64, "I32": np.int32, "U32": np.uint32, "I8": np.int8, "U8": np.uint8}
_CODES = {np.dtype(dtype): code for code, dtype in _DTYPES.items()}


def read_arrays(path):
    """The tensors of a safetensors file, and its metadata."""
    content = path.read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    header, arrays = json.loads(content[8:start]), {}
    metadata = header.pop("__metadata__", {})
    for name, entry in header.items():
        stored = content[start:][slice(*entry["data_offsets"])]
        arrays[name] = np.frombuffer(stored, _DTYPES[entry["dtype"]]).reshape(entry["shape"]).copy()
    return arrays, metadata


def write_arrays(path, arrays):
    header, data = {}, b""
    for name, array in arrays.items():
        offsets = [len(data), len(data) + array.nbytes]
        header[name] = {"dtype": _CODES[array.dtype], "shape": array.shape, "data_offsets": offsets}
        data += array.tobytes()
    path.write_bytes(with_header(header, data))
    return path


def folder_of(path, arrays, settings=None, **config):
    path.mkdir(exist_ok=True)
    if settings:
        config["quantization_config"] = settings
    if settings and "quant_method" not in settings:
        config["quantization"] = settings
    (path / "config.json").write_text(json.dumps(config))
    write_arrays(path / "model.safetensors", arrays)
    return path


@cache
def _made():
    return read_arrays(ROOT / "fixtures" / "packed.safetensors")


CASES = sorted(_made()[1])
SOURCE = _made()[0]["source"]


def case(name, layer="proj"):
    """Its parts under a layer's name, its settings, and every fifth row of its real values."""
    arrays, metadata = _made()
    parts = {key.partition("/")[2]: array.copy() for key, array in arrays.items() if key.startswith(f"{name}/")}
    real = parts.pop("real")
    return {f"{layer}.{own}": part for own, part in parts.items()}, json.loads(metadata[name]), real


def in_words(fields):
    """Eight fields of four bits to a word, along the last axis."""
    shifted = fields.astype(np.uint32).reshape(*fields.shape[:-1], -1, 8) << np.arange(0, 32, 4, dtype=np.uint32)
    return shifted.sum(-1, dtype=np.uint32).view(np.int32)


GPTQ = {"quant_method": "gptq", "bits": 4, "group_size": 32}


def gptq_parts(layer, weight, order=None):
    """Rounded to the nearest of 16 levels, and the real values. `order` lists the inputs group by group."""
    outputs, inputs = weight.shape
    groups = np.argsort(np.arange(inputs) if order is None else order) // 32
    members = np.stack([weight[:, groups == group] for group in range(inputs // 32)], 1)
    low, high = np.minimum(members.min(-1), 0), np.maximum(members.max(-1), 0)
    scales = ((high - low) / 15).astype(np.float16)
    zeros = np.round(-low / scales)
    stored = np.clip(np.round(weight / scales[:, groups]) + zeros[:, groups], 0, 15)
    parts = {"qweight": in_words(stored).T, "qzeros": in_words((zeros.T - 1) % 16), "scales": scales.T}
    parts["g_idx"] = groups.astype(np.int32)
    assert parts["qweight"].shape == (inputs // 8, outputs)
    real = (stored - zeros[:, groups]) * scales[:, groups]
    return {f"{layer}.{name}": part.copy() for name, part in parts.items()}, real


def as_gptq(weights):
    """With every projection packed."""
    packed = {}
    for name, weight in weights.items():
        is_projection = name.endswith("_proj.weight")
        packed |= gptq_parts(name.removesuffix(".weight"), weight)[0] if is_projection else {name: weight}
    return packed
