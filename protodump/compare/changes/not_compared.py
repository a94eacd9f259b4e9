"""What a comparison could not see."""

from typing import NamedTuple

from protodump.model.categories import Category


class NotCompared(NamedTuple):
    side: str  # old or new
    name: str
    reason: str
    category: Category = Category.WEIGHTS


class Lost(NotCompared):
    """Data that only the new model lacks, or a run that failed. It stops every check, whatever that covers."""

    __slots__ = ()


class NoRecipe(Lost):
    """A conversion that no recipe describes. Only a run can vouch for it."""

    __slots__ = ()


class Unpaired(NotCompared):
    """A weight that was not found in its place in the other format, nor shown to be missing or misplaced."""

    __slots__ = ()


class Needed(NotCompared):
    """A part that a bound or a rule has to see. It stops the check, whatever that ignores."""

    __slots__ = ()
