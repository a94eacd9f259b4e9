"""bitsandbytes. At eight bits: weight * SCB / 127. At four: quant_map[q] * absmax, by blocks of the flat weight.

The shape of a four-bit weight is in its state, which is JSON. Nested, absmax is itself quantized in the same way.
"""

import json
import math
from typing import Any

from protodump.model.tensor import Tensor
from protodump.model.types import Sizes
from protodump.readers import codings
from protodump.readers.codings import Part
from protodump.readers.packed import rounding, steps
from protodump.readers.packed.layer import Layer, Method, Misfit, Settings, UnknownVariant, Unpacking, positive

_KINDS = ("nf4", "fp4")
_HIGH_HALF_FIRST = (1, 0)
_MOST_STATE_BYTES, _MOST_AXES = 4096, 8


def _state_name(layer: Layer, kind: str) -> str:
    return f"{layer.own_name}.quant_state.bitsandbytes__{kind}"


def has_own_parts(layer: Layer) -> bool:
    is_four_bit = layer.has(f"{layer.own_name}.absmax") or any(layer.has(_state_name(layer, kind)) for kind in _KINDS)
    return is_four_bit or (layer.own_name == "weight" and layer.main.dtype == "int8" and layer.has("SCB"))


def _holds_values(layer: Layer) -> bool:
    """Four-bit values may be stored under any dtype."""
    return has_own_parts(layer) or (layer.own_name == "weight" and layer.main.dtype in ("int8", "uint8"))


def _unpack(layer: Layer, settings: Settings) -> Unpacking:
    kind = next((kind for kind in _KINDS if layer.has(_state_name(layer, kind))), None)
    if kind is None and layer.main.dtype == "int8":
        return _eight_bits(layer)
    return _four_bits(layer, kind or ("fp4" if settings.get("bnb_4bit_quant_type") == "fp4" else "nf4"))


def _eight_bits(layer: Layer) -> Unpacking:
    stored, largest, layout = layer.main, layer.part("SCB"), layer.optional("weight_format")
    layer.expect(stored, "int", rank=2)
    layer.expect(largest, "float", stored.shape[:1])
    if layout and (layout.count != 1 or layout.values() != [0]):
        raise UnknownVariant("bitsandbytes in tiles for a GPU")
    real = codings.scaled(stored, codings.along(steps.divided(largest, steps.number(127)), 0, 2))
    return Unpacking("int8", real, rounding.NEAREST)


def _four_bits(layer: Layer, kind: str) -> Unpacking:
    state = _state(layer.part(_state_name(layer, kind)))
    shape, size = tuple(state["shape"]), state["blocksize"]
    count, octets = math.prod(shape), steps.as_bytes(layer.main)
    if octets.count != -(-count // 2):
        raise Misfit(
            f"its state gives the shape {list(shape)}, which does not fit its {layer.own_name}, {layer.main.type}"
        )
    table = _table(layer, "quant_map", 16)
    largest = _largest(layer, state, -(-count // size))
    # Rows that end where blocks do can be read in part.
    own_shape = shape if shape[-1] % math.lcm(size, 2) == 0 else (count,)
    words = codings.reshaped(octets, (*own_shape[:-1], -(-own_shape[-1] // 2)))
    stored = codings.looked_up(steps.fields(words, 4, own_shape[-1], _HIGH_HALF_FIRST), table)
    real = codings.scaled(stored, steps.by_block(largest, own_shape, (*(1 for _ in own_shape[1:]), size)))
    return Unpacking(kind, codings.reshaped(real, shape), rounding.CLIPPING, name=layer.own_name)


def _state(part: Tensor) -> dict[str, Any]:
    try:
        state = json.loads(part.data.head(_MOST_STATE_BYTES) if part.data else b"")
    except (ValueError, RecursionError):
        raise Misfit("its quant_state is not JSON") from None
    shape = state.get("shape") if isinstance(state, dict) else None
    is_shape = isinstance(shape, list) and 0 < len(shape) <= _MOST_AXES and all(map(positive, shape))
    if not (is_shape and positive(state.get("blocksize"))):
        raise Misfit("its quant_state gives no shape or no blocksize")
    return dict(state)


def _table(layer: Layer, name: str, entries: int) -> Part:
    table = layer.part(f"{layer.own_name}.{name}")
    layer.expect(table, "float", (entries,))
    return codings.reshaped(table, (entries, 1))


def _largest(layer: Layer, state: dict[str, Any], blocks: int) -> Part:
    """The largest size in each block."""
    largest, shape = layer.part(f"{layer.own_name}.absmax"), (blocks,)
    if largest.dtype != "uint8":
        layer.expect(largest, "float", shape)
        return largest
    layer.expect(largest, "int", shape)
    size, offset = positive(state.get("nested_blocksize")), state.get("nested_offset")
    if size is None or type(offset) is not float:
        raise Misfit("its absmax is quantized, and its quant_state does not say how")
    nested: Sizes = (size,)
    factors = layer.part(f"{layer.own_name}.nested_absmax")
    layer.expect(factors, "float", steps.grid_of(shape, nested))
    stored = codings.looked_up(largest, _table(layer, "nested_quant_map", 256))
    return codings.scaled(stored, steps.by_block(factors, shape, nested), shift=steps.number(offset))


METHOD = Method(_holds_values, _unpack)
