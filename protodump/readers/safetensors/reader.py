"""Read a safetensors header. Nothing else vouches for the file, so it is checked as strictly as by its makers."""

import json
import math
from typing import Any

from protodump.base import limits
from protodump.base.errors import Malformed
from protodump.model import dtypes
from protodump.model.blob import Blob, Slice
from protodump.model.graph import Model
from protodump.model.packed_bits import Unpacked
from protodump.model.remainder import PROPERTY_PREFIX
from protodump.model.tensor import Tensor
from protodump.readers import decoding
from protodump.readers.model_folders.reading import read_any
from protodump.readers.packed.unpacking import unpacked
from protodump.readers.protobuf.text_forms import without_duplicates
from protodump.readers.request import Request
from protodump.readers.safetensors.formats import SAFETENSORS_DIALECT, SUFFIX

_DTYPES = {"BOOL": "bool", "BF16": "bfloat16", "C64": "complex64", "F4": "float4_e2m1fn", "F8_E8M0": "float8_e8m0fnu"}
_DTYPES |= {
    "F6_E2M3": "float6_e2m3fn",
    "F6_E3M2": "float6_e3m2fn",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E5M2": "float8_e5m2",
}
_DTYPES |= {"F8_E4M3FNUZ": "float8_e4m3fnuz", "F8_E5M2FNUZ": "float8_e5m2fnuz"}
_DTYPES |= {f"F{bits}": f"float{bits}" for bits in (16, 32, 64)}
_DTYPES |= {
    f"{letter}{bits}": f"{word}{bits}" for letter, word in (("I", "int"), ("U", "uint")) for bits in (8, 16, 32, 64)
}
_LENGTH_BYTES = 8


def read(request: Request) -> Model:
    return unpacked(read_any(request, SUFFIX, Model("safetensors", SAFETENSORS_DIALECT), _read_file), request)


def _read_file(blob: Blob) -> Model:
    model = Model("safetensors", SAFETENSORS_DIALECT)
    header, data = _header(blob)
    metadata = header.pop("__metadata__", None) or {}
    if not isinstance(metadata, dict) or not all(isinstance(each, str) for each in metadata.values()):
        raise Malformed("its metadata is not a map from strings to strings")
    # This only names the framework that saved it.
    model.notes = {"format": metadata.pop("format")} if "format" in metadata else {}
    model.remainder = {PROPERTY_PREFIX + key: each for key, each in metadata.items()}
    if len(header) > limits.MAX_TENSORS:
        raise Malformed(f"it has over {limits.MAX_TENSORS:,} tensors")
    spans = sorted((*_span(name, entry), name) for name, entry in header.items())
    reached = 0
    for start, end, name in spans:
        if start != reached:
            raise Malformed(
                f"by its header, {name!r} {'overlaps' if start < reached else 'leaves a gap after'} the data before it"
            )
        if (reached := end) > data.size:
            raise Malformed(f"it is cut short: {name!r} ends at byte {end:,} of the data, and there are {data.size:,}")
        model.variables.append(_tensor(name, header[name], Slice(data, start, end - start)))
    if reached < data.size:
        raise Malformed(f"its last {data.size - reached:,} bytes belong to no tensor")
    model.variables.sort(key=lambda each: each.name)
    return model


def _header(blob: Blob) -> tuple[dict[str, Any], Blob]:
    length = int.from_bytes(blob.head(_LENGTH_BYTES), "little")
    if length > limits.MAX_HEADER_BYTES:
        raise Malformed(
            f"its header claims {length:,} bytes, and the limit is {limits.MAX_HEADER_BYTES // limits.MIB} MiB"
        )
    if (end := _LENGTH_BYTES + length) > blob.size:
        raise Malformed(f"it is cut short: its header ends at byte {end:,}, and there are {blob.size:,}")
    try:
        header = json.loads(blob.read(_LENGTH_BYTES, length).decode(), object_pairs_hook=without_duplicates)
    except (ValueError, RecursionError) as error:
        raise Malformed(f"its header is not valid JSON: {str(error)[:200].partition(';')[0]}") from None
    if not isinstance(header, dict):
        raise Malformed("its header is no JSON object")
    return header, Slice(blob, end, blob.size - end)


def _are_sizes(values: Any) -> bool:
    return isinstance(values, list) and all(type(each) is int and 0 <= each < 1 << 63 for each in values)


def _span(name: str, entry: Any) -> tuple[int, int]:
    fits = isinstance(entry, dict) and isinstance(entry.get("dtype"), str) and _are_sizes(entry.get("shape"))
    offsets = entry.get("data_offsets") if fits else None
    if not (offsets and _are_sizes(offsets) and len(offsets) == 2 and offsets[0] <= offsets[1]):
        raise Malformed(f"its header gives {name!r} no proper dtype, shape and offsets")
    return offsets[0], offsets[1]


def _tensor(name: str, entry: dict[str, Any], data: Blob) -> Tensor:
    stated = entry["dtype"]
    tensor = Tensor(name, _DTYPES.get(stated, f"dtype {stated}"), decoding.checked_shape(entry["shape"], name), data)
    bits = dtypes.facts(tensor.dtype).bits
    if bits and math.prod(tensor.shape) * bits != 8 * data.size:
        raise Malformed(f"its header gives {name!r} {data.size:,} bytes, which is not the size of {tensor.type}")
    if 0 < bits < 8:
        tensor.data = Unpacked(data, bits, tensor.count)
    extras = entry.keys() - {"dtype", "shape", "data_offsets"}
    tensor.remainder = {key: json.dumps(entry[key]) for key in extras}
    return tensor
