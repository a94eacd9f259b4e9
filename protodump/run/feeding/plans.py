"""Which trials to make. Each differs from the first in one way, so that the report can say which way matters."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from protodump.model.text import count_of
from protodump.run.feeding.sizes import Meaning

UNITS = {Meaning.TOKENS: "token", Meaning.FRAMES: "frame", Meaning.SAMPLES: "audio sample"}
LARGE = 16.0
# Long lengths that need no constant to suggest them. A model that rejects one is offered the next.
_LONG = {Meaning.TOKENS: (131, 67, 33), Meaning.FRAMES: (131, 67, 33), Meaning.SAMPLES: (16001, 16000, 4096)}
_SHORT = (1, 2, 3)
_MOST_THRESHOLDS = 4


@dataclass(frozen=True)
class Plan:
    words: str  # they complete "They differ with ..."
    sizes: Mapping[Meaning, int] = field(default_factory=dict)  # those that are not as in the first trial
    length: Meaning | None = None  # the one that it is about
    factor: float = 1.0  # of floats
    pads_left: bool = False
    has_last_ids: bool = False
    flag: bool = True  # for a single truth value
    sample_rate: int = 16000
    draw: int = 0  # trials with the same one get the same random numbers

    @property
    def is_least(self) -> bool:
        """Whether its inputs are as short as can be, so that they leave few values to tell things by."""
        return self.length is not None and self.sizes[self.length] <= _SHORT[-1]


def size_plans(sizes: Mapping[Meaning, int], free: set[Meaning], long_lengths: list[int]) -> list[list[Plan]]:
    """Each trial has choices, of which the first that the old model takes is used."""
    trials = []
    if Meaning.BATCH in free:
        batches = [1] if sizes[Meaning.BATCH] > 1 else [3]
        trials += [[Plan(f"a batch of {batch}", {Meaning.BATCH: batch})] for batch in batches]
    for meaning in UNITS:
        if meaning in free:
            trials += _length_plans(meaning, sizes[meaning], long_lengths)
    if Meaning.PAST in free:
        past = 0 if sizes[Meaning.PAST] else 5
        trials.append([Plan(f"a cache of {past}" if past else "an empty cache", {Meaning.PAST: past})])
    if free & {Meaning.HEIGHT, Meaning.WIDTH}:
        height, width = sizes[Meaning.HEIGHT], sizes[Meaning.WIDTH]
        # Halving 4n + 3 and 4n + 1 over and over leaves both odd and even sizes on the way.
        odd = [(height // 4 * 4 + 3, width // 4 * 4 + 13), (height + 3, height + 3)]
        for choices in ([(height, width + 32), (height + 32, width + 32)], odd):
            trials.append([_image_plan(*sides, free) for sides in choices])
    return trials


def _image_plan(height: int, width: int, free: set[Meaning]) -> Plan:
    if Meaning.HEIGHT not in free:
        words = f"a width of {width}"
    elif Meaning.WIDTH not in free:
        words = f"a height of {height}"
    else:
        words = f"images of {height}×{width}"
    return Plan(words, {Meaning.HEIGHT: height, Meaning.WIDTH: width})


def _length_plans(meaning: Meaning, usual: int, long_lengths: list[int]) -> list[list[Plan]]:
    other_parity = usual + 5
    long = sorted({*long_lengths[-_MOST_THRESHOLDS:], *_LONG[meaning]}, reverse=True)
    short = _SHORT if meaning != Meaning.SAMPLES else (usual // 2 + 1,)
    trials = [[size for size in short if size < usual], [other_parity], [size for size in long if size > other_parity]]
    return [[at_length(meaning, size, is_alone=size > other_parity) for size in sizes] for sizes in trials if sizes]


def at_length(meaning: Meaning, size: int, is_alone: bool) -> Plan:
    """A long input goes in a batch of its own, to save time."""
    batch = {Meaning.BATCH: 1} if is_alone else {}
    return Plan(count_of(size, UNITS[meaning]), {meaning: size} | batch, meaning)
