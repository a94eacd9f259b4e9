"""How much a report says. It takes the first of the levels at which it fits a screen.

Each level shortens what a tool does everywhere. None drops an edit that stands alone, since that may be the bug.
"""

from typing import NamedTuple

SCREEN_LINES = 30
_NARROWEST_SCREEN = 80


class Detail(NamedTuple):
    is_full: bool = False  # nothing is left out, whatever the rest says
    rows: int = 8  # of a ranking of weights or causes
    layers: int = 14  # rows of the ranking by layer
    shows_values: bool = True  # of a few changed weights, also where the report can say what happened to them
    place_lines: int = 2  # for the places of one kind of edit
    shows_effects: bool = True  # the first inner shape that follows from an edit, and not only their count
    rewrite_lines: int | None = None  # for a section's ordinary rewrites; those that do not fit are summed up
    describes_cosmetics: bool = True  # what was renamed, and which metadata changed


FULL, USUAL = Detail(is_full=True), Detail()
_SHORT = USUAL._replace(rows=5, layers=7, shows_effects=False)
_SHORTER = _SHORT._replace(layers=4, place_lines=1, describes_cosmetics=False)
_BARE = _SHORTER._replace(layers=0, shows_values=False)
LEVELS = (
    USUAL,
    _SHORT,
    _SHORTER,
    _BARE,
    _BARE._replace(rows=3),
    _BARE._replace(rows=3, rewrite_lines=8),
    _BARE._replace(rows=3, rewrite_lines=5),
    _BARE._replace(rows=3, rewrite_lines=2),
    _BARE._replace(rows=2, rewrite_lines=0),
)


def screen_lines(width: int) -> int:
    """A very narrow terminal gets more lines, or there would be room for nothing."""
    return SCREEN_LINES * max(width, _NARROWEST_SCREEN) // width
