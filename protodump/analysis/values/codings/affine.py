"""(stored - zero) * scale + shift, which nearly every quantizer uses."""

import numpy as np

from protodump.analysis.values.codings.blocks import ByBlock
from protodump.analysis.values.views import Box, Values, View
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
