"""Make the tensor that one weight becomes under an adapter. Importing this module imports NumPy."""

import math
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from protodump.analysis.values.derived_views import Computed, rounded_to
from protodump.analysis.values.merging import Merged, Product, Replacement
from protodump.analysis.values.views import Stored, Values
from protodump.base.errors import Malformed
from protodump.model import dtypes
from protodump.model.tensor import Tensor
from protodump.model.types import shape_text
from protodump.readers.adapters.parts import AdapterParts
from protodump.readers.adapters.settings import LoraSettings
from protodump.readers.decoding import Converted

FLOATS = ("float32", "float16", "bfloat16")


class Misfit(Exception):
    """The adapter is not for this base. The message says where that shows."""


def lies_turned(base: Tensor, parts: AdapterParts) -> bool | None:
    """Whether the weight has its inputs first, as GPT-2's do. None where its shape does not say."""
    if parts.is_embedding:
        return True
    if not (parts.down and parts.up and len(base.shape) == len(parts.down.shape) == len(parts.up.shape) == 2):
        return None
    return None if base.shape[0] == base.shape[1] else base.shape == (parts.down.shape[1], parts.up.shape[0])


class Merger(NamedTuple):
    settings: LoraSettings
    precisions: Collection[str]  # that a tool may have merged in
    are_squares_turned: bool

    def merged(self, base: Tensor, all_parts: list[AdapterParts]) -> Tensor:
        """A tied weight has parts under each of its names."""
        saved = next((parts.saved for parts in all_parts if parts.saved), None)
        if dtypes.facts(base.real.dtype).kind != "float":
            if saved is None:
                raise Misfit(f"{base.name} is {base.dtype}, and its real values are not known")
            return replace(saved, name=base.name)
        dtype = base.dtype if base.dtype in FLOATS and not base.coding else "float32"
        # The vocabulary may have grown, or the head be for other labels.
        start = replace(saved, name=base.name) if saved and saved.shape != base.shape else base
        values = _as_matrix(start)
        updates: list[Values] = []
        if saved and saved is not base and start is base:
            updates.append(Replacement(values, _as_matrix(saved)))
        merged = Merged(values, updates, dtype, {dtype, *self.precisions}, all_parts[0].tensors[0].dtype)
        for parts in all_parts:
            if parts.tokens:
                updates.append(self._new_rows(_as_matrix(saved or start), parts))
            if parts.shift:
                updates.append(self._shift(start, parts))
            if parts.down:
                is_turned = self._is_turned(start, parts)
                updates.append(self._product(start, parts, is_turned))
                merged.magnitudes, merged.out_axis = self._magnitudes(parts), int(is_turned)
        data = Converted(merged.as_float32(), (4, dtypes.facts(dtype).width), partial(_stored_as, dtype))
        return replace(
            start, dtype=dtype, data=data, known_digest=None, coding=None, merged=merged.reshaped(start.shape)
        )

    def _is_turned(self, base: Tensor, parts: AdapterParts) -> bool:
        is_turned = lies_turned(base, parts)
        return self.are_squares_turned and len(base.shape) == 2 if is_turned is None else is_turned

    def _product(self, base: Tensor, parts: AdapterParts, is_turned: bool) -> Values:
        assert parts.down and parts.up
        down, up = _as_matrix(parts.down), _as_matrix(parts.up)
        rank, stated = down.shape[0], self.settings.rank(parts.module)
        if not rank or rank != up.shape[1] or rank != stated:
            shapes = f"{shape_text(parts.down.shape)} and {shape_text(parts.up.shape)}"
            raise Malformed(f"gives {parts.module} the rank {stated:g}, and its factors are {shapes}")
        left, right = (down.transposed((1, 0)), up.transposed((1, 0))) if is_turned else (up, down)
        product = Product(left, right, self.settings.scale(parts.module))
        if product.shape != _as_matrix(base).shape:
            raise _other_shape(base, (product.shape[0], *parts.down.shape[1:]) if not is_turned else product.shape)
        return product

    def _magnitudes(self, parts: AdapterParts) -> Values | None:
        assert parts.up
        if self.settings.uses_dora != (parts.magnitudes is not None):
            raise Malformed(f"disagrees with its use_dora on whether {parts.module} has magnitudes; save it again")
        if parts.magnitudes and parts.magnitudes.count != parts.up.shape[0]:
            raise Malformed(f"does not have one magnitude for each output of {parts.module}; save it again")
        return Stored(parts.magnitudes) if parts.magnitudes else None

    def _shift(self, base: Tensor, parts: AdapterParts) -> Values:
        assert parts.shift
        if parts.shift.shape != base.shape:
            raise _other_shape(base, parts.shift.shape)
        if self.settings.rank(parts.module) <= 0:
            raise Malformed(f"gives {parts.module} a rank below 1")
        return Computed(partial(np.multiply, self.settings.scale(parts.module)), _as_matrix(parts.shift))

    def _new_rows(self, table: Values, parts: AdapterParts) -> Values:
        assert parts.tokens
        tokens = self.settings.trained_tokens(parts.module)
        if parts.tokens.shape != (len(tokens), table.shape[1]) or not all(0 <= at < table.shape[0] for at in tokens):
            raise Misfit(f"its trained tokens are not rows of {parts.name}")
        return Replacement(table, Stored(parts.tokens), tokens)


def _other_shape(base: Tensor, shape: tuple[int, ...]) -> Misfit:
    return Misfit(f"{base.name} is {shape_text(base.shape)}, and the adapter's update for it {shape_text(shape)}")


def _as_matrix(tensor: Tensor) -> Values:
    """A kernel has a row for each output."""
    return Stored(tensor.real, (math.prod(tensor.shape[:1]), math.prod(tensor.shape[1:])))


@np.errstate(all="ignore")
def _stored_as(dtype: str, content: bytes, _: int) -> bytes:
    rounded = rounded_to(np.frombuffer(content, "<f4"), dtype)
    if dtype == "bfloat16":
        rounded = (rounded.view(np.uint32) >> 16).astype("<u2")
    return bytes(rounded.tobytes())
