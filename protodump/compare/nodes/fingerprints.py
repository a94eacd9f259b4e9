"""Cheap keys for tensors: equal values give equal keys.

w1 = [0.3, 0.1, ...]    known by its first kilobyte
m1 = [0, 0, ..., 1]     these start alike,
m2 = [0, 0, ..., 2]     so each is known by a digest of all its values
"""

from collections import Counter
from collections.abc import Hashable, Iterable

import xxhash

from protodump.analysis.analysis import Analysis
from protodump.base.errors import Unreadable
from protodump.model.tensor import Tensor

_SAMPLE_BYTES = 1024


def stable_hash(value: Hashable) -> int:
    """Python's own hash of text differs from run to run."""
    return xxhash.xxh3_64_intdigest(repr(value).encode()) >> 4


def _identity(tensor: Tensor) -> Hashable:
    try:
        return tensor.data.identity if tensor.data else None
    except Unreadable:
        return None


class Fingerprints:
    """A large tensor is known by its first bytes, so that pairing does not read the weights."""

    def __init__(self, sides: Iterable[list[Tensor]], read_large: bool) -> None:
        self.read_large = read_large
        self._keys: dict[Tensor, int] = {}
        self._types: dict[Hashable, int] = {}
        groups = list(sides)
        by_digest = any(tensor.has_only_digest for tensors in groups for tensor in tensors)
        # What git or the hub says is unchanged need not be read, or downloaded.
        self._unchanged = set.intersection(*({_identity(tensor) for tensor in tensors} for tensors in groups)) - {None}
        for tensors in groups:
            self._keys |= {tensor: self._key(tensor, by_digest) for tensor in tensors}
        # Where the start does not tell two tensors of one model apart, the rest has to.
        counts = [Counter(self._keys[t] for t in tensors if t.nominal_bytes > _SAMPLE_BYTES) for tensors in groups]
        shared = {key for count in counts for key, times in count.items() if times > 1}
        if shared and not by_digest:
            self._keys |= {tensor: self._key(tensor, True) for tensor, key in self._keys.items() if key in shared}

    def of(self, tensor: Tensor) -> int:
        return self._keys[tensor]

    def of_type(self, tensor: Tensor) -> int:
        key = (tensor.dtype, tensor.shape)
        if key not in self._types:
            self._types[key] = stable_hash(key)
        return self._types[key]

    def is_known(self, tensor: Tensor) -> bool:
        """Whether the key says anything of the values."""
        return self.of(tensor) != self.of_type(tensor)

    def _key(self, tensor: Tensor, whole: bool) -> int:
        seed = self.of_type(tensor)
        if tensor.data is None or (tensor.nominal_bytes > _SAMPLE_BYTES and not self.read_large):
            return seed
        if self._unchanged and (identity := _identity(tensor)) in self._unchanged:
            return stable_hash((seed, identity))
        try:
            content = tensor.digest().encode() if whole else tensor.data.head(_SAMPLE_BYTES)
        except Unreadable:
            return seed
        return xxhash.xxh3_64_intdigest(content, seed) >> 4


def has_twin_weights(side: Analysis) -> bool:
    """Whether two large weights have one type, so that only their values tell them apart."""
    types = [each.tensor.type for each in side.weights if each.tensor.nominal_bytes > _SAMPLE_BYTES]
    return len(set(types)) < len(types)
