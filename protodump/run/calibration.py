"""How well a quantized activation's scale suits the values that it has to hold."""

import numpy as np

from protodump.analysis.graph.flow import Vertex
from protodump.compare.changes.run_results import Quantizing
from protodump.run.side_run import SideRun
from protodump.run.values import ActivationScale, RunValue

_FEWEST_CLIPPED = 3  # one or two may lie outside any range that was measured


def quantizing_of(side: SideRun, nodes: list[Vertex], real: RunValue) -> Quantizing | None:
    """Of a region's result, if its last node or the one before rounds that. `real` is what the result should be."""
    scale = next(filter(None, map(side.runtime.rounding_of, nodes[-2:])), None)
    return _measured(scale, real) if scale and real.is_float and real.count else None


def _measured(scale: ActivationScale, real: RunValue) -> Quantizing:
    clipped, least, most, used, distinct = 0, 0.0, 0.0, set[int](), 0
    for chunk in real.chunks():
        clipped += int(((chunk < scale.lowest - scale.scale) | (chunk > scale.highest + scale.scale)).sum())
        least, most = min(least, float(chunk.min())), max(most, float(chunk.max()))
        used.update(np.unique(scale.stored(chunk)).tolist())
        distinct = max(distinct, len(np.unique(chunk)))
    levels = 1 << np.iinfo(scale.dtype).bits
    # Of the two ends of its range, the one that the values pass by more or, if neither, that they reach further to.
    is_low = scale.lowest - least > most - scale.highest if clipped else -least > most
    limit, reach = (scale.lowest, least) if is_low else (scale.highest, most)
    share = clipped / real.count if clipped >= _FEWEST_CLIPPED else 0.0
    # Values that are few by nature, as a mask's are, lose nothing.
    spanned = (most - least) / scale.scale + 1 if distinct > 2 * len(used) else levels
    return Quantizing(scale.scale, share, limit, reach, len(used), spanned, levels)
