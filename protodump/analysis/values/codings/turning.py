"""Matrices that are stored transposed, and yet read quickly a few rows at a time."""

import itertools
from functools import lru_cache

import numpy as np

from protodump.analysis.values.views import Box, StoredValue, Values, View
from protodump.base.cores import one_thread_at_a_time
from protodump.model.widening import Array

# Two weights are read at a time, and each has its values, scales and zeros.
_BAND_BYTES, _BANDS_KEPT = 1 << 24, 6
_VALUES_IN_A_READ, _ROWS_IN_A_READ = 1 << 20, 256
# No band is worth filling for a corner.
_NARROW = 32
_PADDING = 16


class Turned(View):
    """With its last two axes swapped. One of its rows lies all over the file, so a band of rows is read and kept."""

    def __init__(self, inner: Values) -> None:
        super().__init__(inner, (*inner.shape[:-2], inner.shape[-1], inner.shape[-2]))
        width = 1 if inner.dtype == "uint8" else 4
        self.rows_in_band = max(1, _BAND_BYTES // (width * max(1, self.shape[-1])))

    def locate(self, index: list[int]) -> StoredValue:
        return self.inner.locate([*index[:-2], index[-1], index[-2]])

    def read(self, box: Box) -> Array:
        *leading, rows, columns = box
        if not all(box) or len(columns) <= _NARROW < self.shape[-1]:
            return self.inner.read([*leading, columns, rows]).swapaxes(-1, -2)
        pieces = []
        for matrix in itertools.product(*leading):
            for start in range(rows.start - rows.start % self.rows_in_band, rows.stop, self.rows_in_band):
                own_rows = slice(max(0, rows.start - start), rows.stop - start)
                with one_thread_at_a_time:
                    band = _band(self, matrix, start)
                pieces.append(band[own_rows, columns.start : columns.stop].copy())
        return (np.concatenate(pieces) if len(pieces) > 1 else pieces[0]).reshape([len(span) for span in box])


@lru_cache(maxsize=_BANDS_KEPT)
def _band(turned: Turned, matrix: tuple[int, ...], start: int) -> Array:
    rows, columns = range(turned.shape[-2])[start : start + turned.rows_in_band], range(turned.shape[-1])
    step, band = min(_ROWS_IN_A_READ, -(-_VALUES_IN_A_READ // len(rows))), None
    for first in columns[::step]:
        span = columns[first : first + step]
        stored = turned.inner.read([*(range(at, at + 1) for at in matrix), span, rows]).reshape(len(span), len(rows))
        if band is None:
            band = np.empty((len(rows), len(columns)), stored.dtype)
        # Rows whose length is a power of two would compete for one place in the processor's cache.
        padded = np.empty((len(span), len(rows) + _PADDING), stored.dtype)[:, : len(rows)]
        padded[:] = stored
        band[:, span.start : span.stop] = padded.T
    assert band is not None
    return band
