"""How far outputs may lie apart: as far as the narrowest arithmetic on either side explains."""

from typing import NamedTuple

from protodump.compare.policy.rules import RUN_TOLERANCE
from protodump.run.roundings import NARROW_FLOATS, narrowest_of
from protodump.run.side_run import SideRun

# Large values amplify rounding, and a bug that only they show is no small one.
_FOR_LARGE_VALUES, _LEAST_FOR_LARGE_VALUES = 10, 1e-3


class RunTolerance(NamedTuple):
    outputs: float
    step: float  # what one region may err by and be no cause
    arithmetic: str = ""  # the narrow dtype that it follows, if any
    allows_quantizing: bool = False  # what the rounding of quantized weights explains is no cause

    def for_large_values(self) -> "RunTolerance":
        if self.outputs < RUN_TOLERANCE:
            return self
        outputs, step = (max(_FOR_LARGE_VALUES * each, _LEAST_FOR_LARGE_VALUES) for each in (self.outputs, self.step))
        return self._replace(outputs=outputs, step=step)


def tolerance_of(asked: float | None, old: SideRun, new: SideRun, allows_quantizing: bool) -> RunTolerance:
    computed = {value.dtype for side in (old, new) for value in side.values.values()}
    # Weights that are narrow on both sides have not been rounded again.
    stored = _weight_dtypes(old) ^ _weight_dtypes(new)
    narrowest = narrowest_of(computed | stored)
    step = NARROW_FLOATS.get(narrowest, RUN_TOLERANCE)
    if asked is None:
        return RunTolerance(step, step, narrowest, allows_quantizing)
    # A limit that the user sets holds for the outputs, whatever explains their error.
    return RunTolerance(asked, min(asked, RUN_TOLERANCE))


def _weight_dtypes(side: SideRun) -> set[str]:
    analysis = side.analysis
    return {weight.tensor.dtype for weight in analysis.constants.values() if analysis.is_parameter(weight)}


def is_calibrated(side: SideRun) -> bool:
    """Whether it rounds values to a range that was measured, outside which it is not meant to work."""
    return bool(side.scales) or any(map(side.runtime.rounding_of, side.nodes))


def has_quantized_weights(side: SideRun) -> bool:
    return any(weight.quantizations for weight in side.analysis.constants.values())
