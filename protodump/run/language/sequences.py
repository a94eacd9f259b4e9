"""Cut a text's tokens into sequences, of which the first is long enough to show a wrong window or rope scaling."""

import itertools
from typing import NamedTuple

USUAL_LENGTH, LONGEST = 1024, 5120
# Of the tokens that only make a sequence longer, the last are compared.
_LAST_COMPARED = 64


class TokenSequence(NamedTuple):
    ids: list[int]
    start: int  # where in the text its first token of the text is
    opening: int  # how many tokens stand before that, as a BOS does
    own: int  # how many are of the text. Any after those repeat it

    @property
    def scored(self) -> int:
        """How many positions, from the first on, predict a token of the text."""
        return self.opening + self.own - 1

    @property
    def kept(self) -> list[int]:
        """The positions whose logits are compared."""
        last = len(self.ids) - 1
        return [*range(self.scored), *range(max(self.scored, last - _LAST_COMPARED), last)]


def sequence_length(contexts: list[int], windows: set[int]) -> int:
    wanted = [USUAL_LENGTH, *(window + window // 4 for window in windows if window < LONGEST)]
    return min([max(wanted), LONGEST, *contexts])


def sequences_of(ids: list[int], opening: list[int], length: int, least: int) -> list[TokenSequence]:
    """The text is repeated if the first would be shorter than `least`."""
    room, found = max(1, length - len(opening)), []
    for start in range(0, len(ids), room):
        own = ids[start : start + room]
        found.append(TokenSequence(opening + own, start, len(opening), len(own)))
    first = found[0]
    repeated = itertools.islice(itertools.cycle(ids), max(0, least - len(first.ids)))
    found[0] = first._replace(ids=[*first.ids, *repeated])
    return [sequence for sequence in found if sequence.kept]


def prime_at_most(count: int) -> int:
    return next((number for number in range(count, 2, -1) if all(number % n for n in range(2, number))), 2)
