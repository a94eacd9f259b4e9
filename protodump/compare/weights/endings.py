"""Pair names by how they end, since wrapping a model puts parts before every name.

module.encoder.layer.0.bias       both end in layer.0.bias, and nothing else of either side does
bert.encoder.layer.0.bias
"""

from collections import Counter
from collections.abc import Mapping
from typing import TypeVar

from protodump.analysis.graph.layers import Path, parts_of

T = TypeVar("T")
_MOST_DROPPED = 4


def pair_by_endings(olds: Mapping[T, str], news: Mapping[T, str]) -> list[tuple[T, T]]:
    """The longest shared ending that is unique on both sides decides. A number is never dropped from the start."""
    holders = [_holders(side) for side in (olds, news)]
    found: dict[T, T] = {}
    taken: set[T] = set()
    for ending in sorted(holders[0].keys() & holders[1].keys(), key=lambda each: (-len(each), each)):
        old, new = holders[0][ending], holders[1][ending]
        if old not in found and new not in taken:
            found[old] = new
            taken.add(new)
    return list(found.items())


def _holders(names: Mapping[T, str]) -> dict[Path, T]:
    endings = [(ending, holder) for holder, name in names.items() for ending in _endings(parts_of(name))]
    counts = Counter(ending for ending, _ in endings)
    whole = {parts_of(name): holder for holder, name in names.items()}
    return {ending: holder for ending, holder in endings if counts[ending] == 1} | whole


def _endings(parts: Path) -> list[Path]:
    found = [parts]
    while len(found[-1]) > 2 and len(found) <= _MOST_DROPPED and not found[-1][0].isdigit():
        found.append(found[-1][1:])
    # A lone `weight` says nothing, but `module.scale` may be a wrapped `scale`.
    return found + ([parts[1:]] if len(parts) == 2 and parts[1] not in ("weight", "bias") else [])
