"""Choose a shape for each input that suits both models."""

import math
import re
from collections.abc import Hashable, Mapping
from enum import IntEnum, auto

from protodump.base.union import Union
from protodump.model.types import Dim, Sizes, shape_text
from protodump.run.feeding import uses
from protodump.run.feeding.ports import Port, tensor_type_of
from protodump.run.runtimes.failures import RunFailed

Axis = tuple[Port, int]


class Meaning(IntEnum):
    """Of an axis. Where one name has several, the first here counts."""

    BATCH = auto()
    PAST = auto()  # the tokens in a cache
    CHANNELS = auto()
    HEIGHT = auto()  # of an image; also the depth of a volume
    WIDTH = auto()
    SAMPLES = auto()  # of sound
    FRAMES = auto()
    TOKENS = auto()


# To try in turn, until the old model takes one. Unequal sizes show axes that were mixed up.
GUESSES = [
    dict(zip(Meaning, sizes, strict=True))
    for sizes in ((2, 5, 3, 64, 64, 512, 32, 11), (1, 5, 3, 224, 224, 16000, 128, 11), (1, 3, 1, 256, 256, 512, 1, 1))
]
_TABLE_ROWS = 64  # rows of a table are cheap, and each takes only one way through a tree
_BY_NAME = {
    Meaning.BATCH: re.compile("batch"),
    Meaning.PAST: re.compile(r"\A(past|cache|kv)[^+]*\Z"),
    Meaning.CHANNELS: re.compile(r"channel"),
}
_SEQUENCE = re.compile(r"seq|len|time|token|\A[lst]\Z")
_STATE = re.compile(r"state|hidden|\b[hc]_?[0n]?\b")  # of a recurrent layer: [layers, batch, size]
_UNNAMED = ("", "?", "None", "-1")


def is_mask(port: Port) -> bool:
    return "mask" in port.words


def is_length(port: Port) -> bool:
    return "len" in port.words and not port.is_float and len(port.tensor_type.shape or ()) < 2


def is_sample_rate(port: Port) -> bool:
    return bool(re.search(r"\bsr\b|sampl\w*_rate", port.words))


def is_cache(port: Port) -> bool:
    """Of the tokens that came before, and not of an encoder's."""
    is_named_so = re.search("past|cache", port.words) and not re.search("encoder|cross", port.words)
    return bool(is_named_so) and port.is_float and len(port.tensor_type.shape or ()) > 2


class TiedAxes:
    """Those that must be of one size: namesakes within a model, and the same axis of paired inputs."""

    def __init__(
        self, ports: list[Port], given: Mapping[Port, Sizes], dims: Mapping[str, int], like: Mapping[Port, Sizes]
    ) -> None:
        """`given` shapes are fixed. Those in `like` hold until a trial changes them."""
        self._ports, self._dims = ports, dims
        self._union: Union[Hashable] = Union()
        self._declared = {port: _declared(port, given.get(port, like.get(port))) for port in ports}
        self._names: dict[Axis, list[str]] = {}
        for port, shapes in self._declared.items():
            for side, shape in shapes.items():
                for at, dim in enumerate(shape):
                    own = self._names.setdefault((port, at), [f"{each.name}[{at}]" for each in port.vertices])
                    if isinstance(dim, str) and dim not in _UNNAMED:
                        self._union.join((port, at), (side, dim))
                        own.insert(0, dim)
        self._has_cache = any(map(is_cache, ports))
        self._fixed: dict[Hashable, int] = {}
        self._given = {(port, at): size for port, shape in given.items() for at, size in enumerate(shape)}
        for axis in sorted(self._names, key=lambda each: each not in self._given):
            self._fix(axis)
        self._like = {self._union.root((port, at)): size for port in like for at, size in enumerate(like[port])}
        self._meanings: dict[Hashable, Meaning] = {}
        for axis in self._names:
            root, meaning = self._union.root(axis), self._meaning(axis)
            self._meanings[root] = min(meaning, self._meanings.get(root, meaning))

    @property
    def names(self) -> set[str]:
        return {name for names in self._names.values() for name in names}

    @property
    def free_names(self) -> list[str]:
        """Those for which --dim would do something."""
        roots = {self._union.root(axis): names[0] for axis, names in reversed(self._names.items())}
        return [name for root, name in reversed(roots.items()) if root not in self._fixed]

    @property
    def free_meanings(self) -> set[Meaning]:
        roots = {self._union.root(axis) for axis in self._names if not self._is_total(axis)}
        return {self._meanings[root] for root in roots - self._fixed.keys()}

    def _stated(self, axis: Axis) -> list[int]:
        port, at = axis
        return [dim for shape in self._declared[port].values() if isinstance(dim := shape[at], int) and dim >= 0]

    def _fix(self, axis: Axis) -> None:
        port, at = axis
        stated, asked = self._stated(axis), [self._dims[each] for each in self._names[axis] if each in self._dims]
        if axis not in self._given and len({*stated, *asked}) > 1:
            if len(set(stated)) == 1:
                raise RunFailed(
                    f"--dim asks for {asked[0]} on axis {at} of {port.name}, which a model fixes at {stated[0]}"
                )
            if stated:
                raise _unequal(port)
        sizes = [self._given[axis]] if axis in self._given else [*stated, *asked, *uses.size_needed(port, at)]
        if sizes and not self._is_total(axis):
            self._fixed.setdefault(self._union.root(axis), sizes[0])

    def _is_total(self, axis: Axis) -> bool:
        """A mask covers the cache and the new tokens, whatever its axis is called."""
        port, at = axis
        is_last = at == self._rank(port) - 1 > 0
        return self._has_cache and is_mask(port) and is_last and "encoder" not in port.words

    def _rank(self, port: Port) -> int:
        return len(next(iter(self._declared[port].values())))

    def _batch_axis(self, port: Port) -> int | None:
        """An input has one at most, or its length would be tried only at the sizes of a batch."""
        rank = self._rank(port)
        names = [self._names[port, at][0].lower() for at in range(rank)]
        names = ["" if name.endswith("]") else name for name in names]
        for at, name in enumerate(names):
            if "batch" in name or name == "b":
                return at
        if names and _SEQUENCE.search(names[0]) and not is_length(port):
            return names.index("n") if "n" in names else None
        return 0 if rank > 1 or is_length(port) or names == ["n"] else None

    def _meaning(self, axis: Axis) -> Meaning:
        (port, at), words = axis, self._names[axis][0].lower()
        rank, is_named = self._rank(port), not words.endswith("]")
        if named := [meaning for meaning, pattern in _BY_NAME.items() if is_named and pattern.search(words)]:
            return named[0]
        if at == self._batch_axis(port):
            return Meaning.BATCH
        if (at, rank) == (1, 3) and _STATE.search(port.words) and self._stated((port, 0)):
            return Meaning.BATCH
        if is_cache(port):
            return Meaning.PAST
        if rank > 3 and not is_mask(port) and not re.search("past|cache", port.words):
            is_last_small = any(size <= 4 for size in self._stated((port, rank - 1)))
            if at == 1 and not is_last_small:
                return Meaning.CHANNELS
            width_axis = rank - 2 if is_last_small else rank - 1
            return Meaning.WIDTH if at == width_axis else Meaning.HEIGHT
        if not port.is_float or is_mask(port) or at < rank - 1:
            return Meaning.TOKENS
        return {2: Meaning.SAMPLES, 3: Meaning.FRAMES}.get(rank, Meaning.TOKENS)

    def sizes(
        self, guess: Mapping[Meaning, int], changed: Mapping[Meaning, int] | None = None
    ) -> tuple[dict[Port, Sizes], dict[Meaning, int]]:
        """The shapes, and the size that each meaning came to have."""
        guess, changed = dict(guess), changed or {}
        if guess[Meaning.BATCH] > 1 and all(self._is_table(port) for port in self._ports):
            guess[Meaning.BATCH] = _TABLE_ROWS
        totals = {self._union.root(axis) for axis in self._names if self._is_total(axis)}
        like = {root: size for root, size in self._like.items() if root not in totals and root not in self._fixed}
        guess |= {self._meanings[root]: size for root, size in reversed(like.items())} | dict(changed)
        settled = {root: size for root, size in like.items() if self._meanings[root] not in changed} | self._fixed
        # What one input fixes holds for the others too, if their axes mean the same and are not named alike.
        for axis in reversed(self._names):
            root, meaning = self._union.root(axis), self._meaning(axis)
            is_shared = len(self._stated(axis)) < len(self._declared[axis[0]])
            if root in self._fixed and not self._is_total(axis) and (is_shared or not axis[0].is_float):
                guess[meaning] = self._fixed[root]
        for axis, total in self._given.items():
            # A mask that covers only the new tokens, as a tokenizer's does, leaves no room for a cache.
            if self._is_total(axis) and Meaning.PAST in self.free_meanings:
                guess[Meaning.PAST] = max(0, total - guess[Meaning.TOKENS])
        found = {axis: self._size(axis, guess, settled) for axis in self._names}
        known = {name: size for axis, size in found.items() for name in self._names[axis] if not self._is_total(axis)}
        for axis in found:
            if self._is_total(axis):
                found[axis] = self._total(axis, guess)
            elif self._union.root(axis) not in self._fixed:
                found[axis] = _worked_out(self._names[axis][0], known) or found[axis]
        return {port: tuple(found[port, at] for at in range(self._rank(port))) for port in self._ports}, guess

    def _size(self, axis: Axis, guess: Mapping[Meaning, int], settled: Mapping[Hashable, int]) -> int:
        root = self._union.root(axis)
        return next(iter(self._stated(axis)), settled.get(root, guess[self._meanings[root]]))

    def _total(self, axis: Axis, guess: Mapping[Meaning, int]) -> int:
        is_own = self._union.root(axis) not in self._fixed
        asked = [self._dims[each] for each in self._names[axis] if each in self._dims and is_own]
        given = [self._given[axis]] if axis in self._given else []
        return next(iter([*given, *self._stated(axis), *asked]), guess[Meaning.PAST] + guess[Meaning.TOKENS])

    def _is_table(self, port: Port) -> bool:
        return self._rank(port) == 2 and self._union.root((port, 1)) in self._fixed and not uses.tables(port)


def _declared(port: Port, given: Sizes | None) -> dict[int, tuple[Dim, ...]]:
    """By side. Where the ranks differ, the new input is given the old one's values in its own shape."""
    shapes = {side: port.shape_of(each) for side, each in enumerate(port.both) if each}
    known = {side: shape for side, shape in shapes.items() if shape is not None}
    rank = len(given if given is not None else next(iter(known.values()), (None, None)))
    return {side: shape for side, shape in known.items() if len(shape) == rank} or {0: (None,) * rank}


def _unequal(port: Port) -> RunFailed:
    shapes = " and ".join(shape_text(tensor_type_of(each).shape) for each in port.vertices)
    return RunFailed(f"no value of {port.name} suits both models, which take {shapes}")


def _worked_out(name: str, known: Mapping[str, int]) -> int | None:
    """Exporters name some axes by a sum: `past + seq`, `2*s0`."""
    terms = [[factor.strip() for factor in term.split("*")] for term in name.split("+")]
    sizes = {
        each: int(each) if re.fullmatch("[0-9]{1,6}", each) else known.get(each) for term in terms for each in term
    }
    if None in sizes.values():
        return None
    return sum(math.prod(sizes[each] or 0 for each in term) for term in terms)
