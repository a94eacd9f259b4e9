"""The real numbers that a coded or quantized tensor stands for."""

from collections.abc import Callable

import numpy as np

from protodump.analysis.values.views import Box, Rounding, StoredValue, Values
from protodump.base.cores import computed_once
from protodump.model.tensor import Tensor
from protodump.model.types import Sizes
from protodump.model.widening import Array


class Decoded(Values):
    """Places are those of the real values, however they are packed."""

    is_dequantized = True

    def __init__(self, tensor: Tensor, shape: Sizes, decode: Callable[[], Values]) -> None:
        self._tensor, self._decode = tensor, decode
        self.shape, self.dtype = shape, tensor.dtype

    @computed_once
    def _real(self) -> Values:
        return self._decode()

    def read(self, box: Box) -> Array:
        real = self._real.read(box)
        return real if real.dtype == np.float64 else real.astype(np.float32, copy=False)

    def locate(self, index: list[int]) -> StoredValue:
        return self._tensor, index

    def rounding(self) -> Rounding | None:
        return self._real.rounding()
