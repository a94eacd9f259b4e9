"""What flowed along an edge. Large values wait in a file, and only a sample of each is kept at hand."""

import math
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import IO, Any, NamedTuple

import numpy as np

from protodump.model import dtypes
from protodump.model.types import ValueType
from protodump.model.widening import Array

# Masks are made of -10000, the lowest float, or minus infinity.
MASKED = -9000.0
_SAMPLED, _HELD, _CHUNK = 128, 1024, 1 << 18
_LEAST_DISTINCT_INTEGERS = 8

Order = tuple[int, ...]  # of axes, as numpy.transpose takes it


class ActivationScale(NamedTuple):
    """Of a quantized activation, which is kept as the real numbers that it stands for."""

    scale: float
    zero_point: int
    dtype: str

    @property
    def lowest(self) -> float:
        return (int(np.iinfo(self.dtype).min) - self.zero_point) * self.scale

    @property
    def highest(self) -> float:
        return (int(np.iinfo(self.dtype).max) - self.zero_point) * self.scale

    def real(self, stored: Array) -> Array:
        return (stored.astype(np.float32) - self.zero_point) * np.float32(self.scale)

    @np.errstate(all="ignore")
    def stored(self, real: Array) -> Array:
        limits = np.iinfo(self.dtype)
        steps = np.rint(np.nan_to_num(real / self.scale)) + self.zero_point
        return np.array(np.clip(steps, limits.min, limits.max), self.dtype)


@dataclass(eq=False)
class RunValue:
    dtype: str  # "object" for text
    shape: tuple[int, ...]
    sample: Array  # the same places of every value of its count, in float64, with 0 for a mask
    held: Array | None = None
    place: tuple[str, int] = ("", 0)  # otherwise, its file and offset
    # A sequence or a map is kept as one list of all its values.
    kind: str = "tensor"
    layout: Hashable = None
    stored_dtype: str = ""

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    @property
    def is_float(self) -> bool:
        return "float" in self.dtype

    @property
    def type(self) -> ValueType:
        tensor = ValueType("string" if self.dtype == "object" else self.dtype, self.shape)
        return tensor if self.kind == "tensor" else ValueType(kind=self.kind, element=tensor)

    @cached_property
    def is_distinctive(self) -> bool:
        """Whether another value is unlikely to equal it by chance, as shapes, masks and zeros do."""
        if self.is_float and (self.sample != np.rint(self.sample)).any():
            return True
        return len(set(self.sample.tolist())) >= _LEAST_DISTINCT_INTEGERS

    def chunks(self) -> Iterator[Array]:
        for start in range(0, self.count, _CHUNK):
            yield self._read(start, min(_CHUNK, self.count - start))

    @np.errstate(over="ignore")  # a mask may be too low for the dtype that it is fed as
    def whole(self) -> Array:
        return self._read(0, self.count).astype(numpy_dtype(self.dtype), copy=False).reshape(self.shape)

    def rows(self, start: int, stop: int) -> Array:
        """Some of them, if all axes but the last are taken for one."""
        width = self.shape[-1]
        return self._read(start * width, (stop - start) * width).reshape(-1, width)

    def _read(self, start: int, count: int) -> Array:
        if self.held is not None:
            return self.held[start : start + count]
        dtype = np.dtype(self.stored_dtype)
        read: Array = np.fromfile(self.place[0], dtype, count, offset=self.place[1] + start * dtype.itemsize)
        return read

    def samples_in_orders(self, orders: list[Order]) -> list[Array]:
        """The sample that it would have with its axes in each of these orders."""
        flat = self._read(0, self.count).reshape(self.shape)
        return [_as_sample(flat.transpose(order).flat[_places(self.count)]) for order in orders]

    def in_place_of(self, other: "RunValue") -> "RunValue":
        """To feed where the other would flow."""
        return replace(self, dtype=other.dtype, shape=other.shape if other.count == self.count else self.shape)


def is_beyond_numpy(dtype: str) -> bool:
    """Whether it is bfloat16 or a float8, which ml_dtypes has."""
    facts = dtypes.facts(dtype)
    return facts.kind == "float" and facts.bits >= 8 and not facts.struct_code


def numpy_dtype(dtype: str) -> np.dtype[Any]:
    if not is_beyond_numpy(dtype):
        return np.dtype(dtype)
    import ml_dtypes

    found: np.dtype[Any] = np.dtype(getattr(ml_dtypes, dtype))
    return found


def _as_sample(picked: Array) -> Array:
    sample = picked.astype(np.float64)
    if picked.dtype.kind == "f":
        sample[~np.isfinite(sample) | (sample <= MASKED)] = 0
    return sample


@lru_cache(256)
def _places(count: int) -> Array:
    """Steps of the golden ratio spread over every axis, whatever the shape."""
    if count <= _SAMPLED:
        return np.arange(count)
    return np.array(np.arange(_SAMPLED) * (1 + math.sqrt(5)) / 2 % 1 * count, np.int64)


def value_of(output: Any, file: IO[bytes] | None = None) -> RunValue:
    """From an array, a sequence or a map, as the runtime gives and takes them."""
    if not isinstance(output, np.ndarray):
        parts = list(_arrays_in(output))
        joined = np.concatenate([each.ravel() for each in parts]) if parts else np.zeros(0, np.float32)
        if output is None:
            kind = "optional"
        elif isinstance(output, dict):
            kind = "map"
        else:
            kind = "sequence"
        return replace(value_of(joined, file), kind=kind, layout=_layout(output))
    output = output.astype(object) if output.dtype.kind in "US" else output
    flat, dtype = output.reshape(-1), output.dtype.name
    if dtype == "object":
        return RunValue(dtype, output.shape, np.zeros(0), flat)
    if is_beyond_numpy(dtype):
        flat = flat.astype(np.float32)
    sample = _as_sample(flat[_places(flat.size)])
    if file is None or flat.size <= _HELD:
        return RunValue(dtype, output.shape, sample, flat.copy() if file else flat)
    offset = file.tell()
    file.write(np.ascontiguousarray(flat).data)
    file.flush()
    return RunValue(dtype, output.shape, sample, place=(file.name, offset), stored_dtype=flat.dtype.name)


def stored_rows(parts: Iterable[Array], path: str) -> RunValue:
    """One value of all these rows, in a file of its own."""
    count = width = 0
    with open(path, "wb") as file:
        for part in parts:
            file.write(np.ascontiguousarray(part, np.float32).data)
            count, width = count + len(part), part.shape[1]
    return rows_in_file(path, count, width)


def rows_in_file(path: str, count: int, width: int) -> RunValue:
    return RunValue("float32", (count, width), np.zeros(0), place=(path, 0), stored_dtype="float32")


def _arrays_in(output: Any) -> Iterator[Array]:
    if isinstance(output, dict):
        yield np.array([output[key] for key in sorted(output)])
    elif isinstance(output, list):
        for element in output:
            yield from _arrays_in(element)
    elif output is not None:
        yield output


def _layout(output: Any) -> Hashable:
    if isinstance(output, dict):
        return tuple(sorted(output))
    if isinstance(output, list):
        return tuple(map(_layout, output))
    return None if output is None else output.shape
