"""Narrow integers that lie side by side in wider ones."""

import math

import numpy as np

from protodump.analysis.values.views import Box, Values, View
from protodump.model import dtypes
from protodump.model.blob import MemoryBlob
from protodump.model.packed_bits import Unpacked
from protodump.model.types import Sizes
from protodump.model.widening import Array


class Fields(View):
    """Each row of `words` is `count` fields, from the low bits up. A field may lie across two words.

    `order` says which field of a word holds its first value, which its second, and so on. `added` goes to each word.
    """

    def __init__(self, words: Values, bits: int, count: int, order: Sizes = (), added: int = 0) -> None:
        super().__init__(words, (*words.shape[:-1], count))
        self._bits, self._order, self._added, self.dtype = bits, order, added, "uint8"
        # A run is the fewest words that end where a field does.
        word_bits = dtypes.facts(words.dtype).bits
        run_bits = math.lcm(bits, word_bits)
        self._words_in_run, self._fields_in_run = run_bits // word_bits, run_bits // bits

    def read(self, box: Box) -> Array:
        sizes, span = [len(span) for span in box], box[-1]
        if 0 in sizes:
            return np.zeros(sizes, np.uint8)
        runs = range(span.start // self._fields_in_run, -(-span.stop // self._fields_in_run))
        content = self._words(box[:-1], runs).tobytes()
        unpacked = Unpacked(MemoryBlob(content), self._bits, len(content) * 8 // self._bits).whole()
        fields = np.frombuffer(unpacked, np.uint8)
        if self._order:
            fields = _reordered(fields.reshape(-1, len(self._order)), self._order)
        skipped = span.start % self._fields_in_run
        return fields.reshape(*sizes[:-1], -1)[..., skipped : skipped + len(span)]

    def _words(self, rows: Box, runs: range) -> Array:
        start, stop = runs.start * self._words_in_run, runs.stop * self._words_in_run
        words = self.inner.read([*rows, range(start, min(stop, self.inner.shape[-1]))])
        if lacking := stop - start - words.shape[-1]:
            words = np.pad(words, [*((0, 0) for _ in rows), (0, lacking)])
        return words + self._added if self._added else words


def _reordered(fields: Array, order: Sizes) -> Array:
    """A column at a time, which is several times as fast as indexing with `order`."""
    values = np.empty_like(fields)
    for place, field in enumerate(order):
        values[:, place] = fields[:, field]
    return values
