"""How far the storing of a quantized weight may have moved its values. Importing this module imports NumPy."""

import numpy as np

from protodump.analysis.values.views import Box, Rounding, Values, View
from protodump.model.blob import Blob
from protodump.model.widening import Array

# The bits after the point, and the smallest number that has them all.
_FLOATS = {
    "float32": (23, 2.0**-126),
    "float16": (10, 2.0**-14),
    "bfloat16": (7, 2.0**-126),
    "float8_e4m3fn": (3, 2.0**-6),
    "float8_e4m3fnuz": (3, 2.0**-7),
    "float8_e5m2": (2, 2.0**-14),
    "float8_e5m2fnuz": (2, 2.0**-15),
    "float6_e2m3fn": (3, 1.0),
    "float6_e3m2fn": (2, 2.0**-2),
    "float4_e2m1fn": (1, 1.0),
}
_EXPONENT = np.uint32(0x7F800000)


def has_last_place(dtype: str) -> bool:
    return dtype in _FLOATS


def finest_step(dtype: str) -> float:
    """Between its smallest numbers."""
    bits, smallest = _FLOATS[dtype]
    return smallest * 2.0**-bits


@np.errstate(all="ignore")
def last_places(values: Array, dtype: str) -> Array:
    """At each value, the step from one number of this dtype to the next."""
    bits, smallest = _FLOATS[dtype]
    powers = (np.ascontiguousarray(values, np.float32).view(np.uint32) & _EXPONENT).view(np.float32)
    return np.asarray(np.maximum(powers, np.float32(smallest)) * np.float32(2.0**-bits)).reshape(np.shape(values))


class WithRounding(View):
    """For a coding that knows more of its quantizer than its steps of decoding say."""

    def __init__(self, inner: Values, rounding: Rounding) -> None:
        super().__init__(inner, inner.shape)
        self._rounding = rounding

    def read(self, box: Box) -> Array:
        return self.inner.read(box)

    def rounding(self) -> Rounding:
        return self._rounding

    def as_float32(self) -> Blob:
        return self.inner.as_float32()
