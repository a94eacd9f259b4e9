"""What each packing explains of a weight's error."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from protodump.readers import codings
from protodump.readers.codings import Part, Pending, values_of
from protodump.readers.packed.steps import number

if TYPE_CHECKING:
    from protodump.analysis.values.views import Values


class Allowance(NamedTuple):
    """Without a band, each value lies within half a step. With one, only the error as a whole is bounded."""

    steps: float = 1.0  # how many of its own steps count as one; 0 if only the band does
    band: float = 0.0
    clips: bool = False  # a few values may lie a whole step off


NEAREST = Allowance()
CLIPPING = Allowance(clips=True)

# Rounding to the nearest level errs by 0.29 steps, and GPTQ by up to 0.55, since it passes each error on.
# The band is for AWQ's clipping, and for scales of few digits.
_SEARCHED_STEPS, _CLIPPED_AT_FOUR_BITS = 2.0, 0.08
# With so few levels a wrong scale would widen its own bound, so these go by the relative error alone.
_BANDS = {1: 0.95, 2: 0.95, 3: 0.48}


def searched(bits: int) -> Allowance:
    """For layouts that GPTQ, AWQ and their kin write. No configuration says reliably whether one of them did."""
    if bits in _BANDS:
        return Allowance(0.0, _BANDS[bits])
    return Allowance(_SEARCHED_STEPS, _CLIPPED_AT_FOUR_BITS / 2 ** (bits - 4))


def explaining(real: Part, allowance: Allowance) -> Pending:
    def decode() -> Values:
        from protodump.analysis.values.rounding import WithRounding
        from protodump.analysis.values.views import Rounding

        values = values_of(real)
        own = values.rounding()
        steps = own.steps if own and allowance.steps else None
        if steps and allowance.steps != 1:
            own_steps = steps
            steps = values_of(codings.scaled(Pending(real.shape, lambda: own_steps), number(allowance.steps)))
        return WithRounding(values, Rounding(steps, allowance.band, allowance.clips))

    return Pending(real.shape, decode)
