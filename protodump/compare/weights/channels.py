"""Whether one weight is another with a factor for each channel. Importing this module imports NumPy."""

import numpy as np

from protodump.analysis.values.derived_views import Computed, Summed
from protodump.analysis.values.views import Values
from protodump.compare.weights.measuring import PRECISIONS


def is_scaled_by_channel(old: Values, new: Values) -> bool:
    """Along any one axis. That holds of any two lists."""
    if len(old.shape) < 2:
        return True
    precision = max(PRECISIONS.get(values.dtype, PRECISIONS["float32"])[0] for values in (old, new))
    for axis in range(len(old.shape)):
        pairs = (old, old), (new, new), (old, new)
        olds, news, both = (Summed(Computed(np.multiply, *pair), axis).whole() for pair in pairs)
        # Two channels are parallel if the square of the sine between them vanishes.
        if (olds * news - both * both <= max(1e-12, 16 * precision**2) * olds * news).all():
            return True
    return False
