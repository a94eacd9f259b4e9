"""How far one value may move."""

from typing import NamedTuple


class Allowance(NamedTuple):
    """A value passes if |new - old| <= absolute + relative * |old|."""

    absolute: float
    relative: float


Tolerance = Allowance | None
