"""(stored - zero) * scale + shift, which nearly every quantizer uses."""

import numpy as np

from protodump.analysis.values.codings.blocks import ByBlock
from protodump.analysis.values.rounding import has_last_place, last_places
from protodump.analysis.values.views import Box, Rounding, Values, View
from protodump.model import dtypes
from protodump.model.widening import Array


class Affine(View):
    def __init__(
        self,
        stored: Values,
        scale: ByBlock,
        zero: ByBlock | None = None,
        shift: ByBlock | None = None,
        dtype: str = "float32",
    ) -> None:
        """The result is rounded to `dtype`, which NumPy must have."""
        super().__init__(stored, stored.shape)
        self._scale, self._zero, self._shift, self.dtype = scale, zero, shift, dtype

    @np.errstate(all="ignore")
    def read(self, box: Box) -> Array:
        # A sum in float32 would round twice.
        working = np.float64 if self._shift or self.dtype == "float64" else np.float32
        real: Array = self.inner.read(box).astype(working)
        if self._zero:
            real -= self._zero.read(box).astype(working, copy=False)
        real *= self._scale.read(box).astype(working, copy=False)
        if self._shift:
            real += self._shift.read(box)
        return real.astype(self.dtype, copy=False)

    def rounding(self) -> Rounding | None:
        levels = self.inner.rounding()
        if levels and levels.steps is None:
            return levels
        steps = _Steps(levels.steps if levels and levels.steps else self.inner, self._scale, is_stored=levels is None)
        # With few levels, quantizers give the largest value the whole range on its own side of zero.
        return Rounding(steps, clips=dtypes.facts(self.inner.dtype).bits < 8)


class _Steps(View):
    """`inner` has the stored numbers themselves, or else the steps between them."""

    def __init__(self, inner: Values, scale: ByBlock, is_stored: bool) -> None:
        super().__init__(inner, inner.shape)
        self._sizes, self._is_stored = _sizes_of(scale), is_stored

    @np.errstate(all="ignore")
    def read(self, box: Box) -> Array:
        scales = self._sizes.read(box)
        if not self._is_stored:
            scales = scales * self.inner.read(box)
        elif has_last_place(self.inner.dtype):
            scales = scales * last_places(self.inner.read(box), self.inner.dtype)
        return np.broadcast_to(scales, [len(span) for span in box])


def _sizes_of(scales: Values) -> Values:
    """Taken before each scale is repeated for its block."""
    if isinstance(scales, ByBlock):
        return scales.with_parts([_sizes_of(scales.inner)])
    return _Sizes(scales, scales.shape)


class _Sizes(View):
    def read(self, box: Box) -> Array:
        return np.asarray(np.abs(self.inner.read(box).astype(np.float32, copy=False)))
