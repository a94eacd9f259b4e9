"""Find the order of axes in which a stored weight has the old one's values. Importing this module imports NumPy."""

import itertools
import math

from protodump.analysis.values.views import Values, tiles
from protodump.compare.weights.lining_up import orders, turned_back
from protodump.compare.weights.links import RELATED
from protodump.compare.weights.measuring import measure
from protodump.model.types import Sizes

_CORNER = 256


def exact_transposition(old: Values, new: Values) -> Sizes | None:
    for order in orders(old.shape, new.shape):
        turned = turned_back(new, order)
        # No transposition moves the first value, and a corner rules out most others.
        boxes = itertools.chain([[range(1)] * len(order), next(tiles(old.shape, _CORNER))], tiles(old.shape))
        if all(old.read(box).tobytes() == turned.read(box).tobytes() for box in boxes):
            return order
    return None


def likely_transposition(old: Values, new: Values) -> Sizes | None:
    """A tool that casts or quantizes a weight may transpose it too."""
    errors = {order: _corner_error(old, turned_back(new, order)) for order in orders(old.shape, new.shape)}
    if not errors:
        return None
    best = min(errors, key=errors.__getitem__)
    untransposed = _corner_error(old, new) if old.shape == new.shape else math.inf
    return best if errors[best] < min(RELATED, untransposed) else None


def _corner_error(old: Values, new: Values) -> float:
    corner = next(tiles(old.shape, _CORNER))
    return measure(old.cropped(corner), new.cropped(corner), None).relative_l2
