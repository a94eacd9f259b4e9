"""A quantized tensor's real numbers, read a box at a time. Importing this module imports NumPy."""

from collections.abc import Callable
from functools import cache, lru_cache, partial

import numpy as np

from protodump.analysis.values.views import Box, Values, View
from protodump.base import extras
from protodump.base.errors import Unreadable
from protodump.model.widening import Array
from protodump.readers.gguf.dequantizers import DEQUANTIZERS

Decoder = Callable[[Array], Array]  # from a row of bytes for each block


class FromBlocks(View):
    """`stored` has the bytes of each row. `decode` makes `length` numbers of each block of `size` bytes."""

    def __init__(self, stored: Values, size: int, length: int, decode: Decoder) -> None:
        super().__init__(stored, (*stored.shape[:-1], stored.shape[-1] // size * length))
        self._size, self._length, self._decode, self.dtype = size, length, decode, "float32"

    @np.errstate(all="ignore")
    def read(self, box: Box) -> Array:
        sizes, span = [len(span) for span in box], box[-1]
        if 0 in sizes:
            return np.zeros(sizes, np.float32)
        first, skipped = divmod(span.start, self._length)
        end = -(-span.stop // self._length)
        blocks = _recently_read(self.inner, (*box[:-1], range(first * self._size, end * self._size)))
        real = self._decode(blocks.reshape(-1, self._size))
        return real.reshape(*sizes[:-1], -1)[..., skipped : skipped + len(span)]


@lru_cache(maxsize=8)
def _recently_read(stored: Values, box: tuple[range, ...]) -> Array:
    """Each thread asks for the values of a box, and then for their steps, which are in the same bytes."""
    return np.ascontiguousarray(stored.read(list(box)))


@cache
def decoder_of(name: str, number: int, size: int) -> Decoder:
    """Raises Unreadable for a type that has none."""
    if not extras.GGUF.is_installed:
        raise Unreadable(f"quantized GGUF {extras.GGUF.advice}")
    if name in DEQUANTIZERS:
        return DEQUANTIZERS[name]
    if not _package_knows(number, size):
        raise Unreadable(f"the gguf package cannot turn {name} into real numbers")
    return partial(_by_package, number)


def _package_knows(number: int, size: int) -> bool:
    try:
        _by_package(number, np.zeros((1, size), np.uint8))
    except (NotImplementedError, ValueError):
        return False
    return True


@np.errstate(all="ignore")
def _by_package(number: int, blocks: Array) -> Array:
    import gguf

    # As one row, since it works on sixteen rows at a time.
    return np.asarray(gguf.dequantize(blocks.reshape(1, -1), gguf.GGMLQuantizationType(number)), np.float32)
