"""Values with a factor for each channel. Importing this module imports NumPy."""

import math

import numpy as np

from protodump.analysis.values.views import Box, Rounding, Values, View
from protodump.model.widening import Array

# Factors are worked out from weights that were rounded, and so are this far off.
_UNCERTAINTY = 2.0**-8


class WithFactors(View):
    """(value + shift) * factor - shift, with a factor for each place of one axis."""

    def __init__(self, inner: Values, axis: int, factors: Array, shift: float = 0.0) -> None:
        super().__init__(inner, inner.shape)
        self._axis, self._factors, self._shift = axis, factors.astype(np.float32), shift
        self.is_computed = True

    @np.errstate(all="ignore")
    def read(self, box: Box) -> Array:
        span = box[self._axis]
        factors = self._factors[span.start : span.stop].reshape(-1, *(1 for _ in box[self._axis + 1 :]))
        values = self.inner.read(box).astype(np.float32, copy=False)
        return np.asarray((values + self._shift) * factors - self._shift if self._shift else values * factors)

    def terms(self) -> Values:
        return _Terms(self, self._shift) if self._shift else self

    def rounding(self) -> Rounding:
        own = super().rounding() or Rounding()
        return own._replace(band=math.hypot(own.band, _UNCERTAINTY))


class _Terms(View):
    def __init__(self, inner: Values, shift: float) -> None:
        super().__init__(inner, inner.shape)
        self._shift = shift

    def read(self, box: Box) -> Array:
        return np.asarray(np.abs(self.inner.read(box)) + self._shift)


def repeated(factors: Array, head_size: int, count: int) -> Array:
    """For `count` inputs, in which several heads in a row may read one head of the channels."""
    if not head_size:
        return factors
    return np.repeat(factors.reshape(-1, head_size), count // len(factors), axis=0).ravel()


def divisors(factors: Array, count: int) -> Array:
    """As factors for `count` rows, of which the last are divided."""
    return np.concatenate([np.ones(count - len(factors)), 1 / factors])
