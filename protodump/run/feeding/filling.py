"""Make values that an input could really have."""

import contextlib
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from protodump.analysis.graph.flow import Constant
from protodump.model.text import decode
from protodump.model.types import Sizes
from protodump.model.widening import Array
from protodump.run.feeding import uses
from protodump.run.feeding.plans import Plan
from protodump.run.feeding.ports import Port
from protodump.run.feeding.sizes import Meaning, is_cache, is_length, is_mask, is_sample_rate

_WORDS = ("the", "model", "was", "changed", "and", "still", "gives", "a", "good", "answer")
_FEW, _PADDED, _MISSING_EVERY = 8, 3, 17
# For integers of which nothing is known, in each attempt.
_UNKNOWN_LIMITS = (10, 2, 1)


class Filler:
    def __init__(
        self,
        shapes: Mapping[Port, Sizes],
        sizes: Mapping[Meaning, int],
        plan: Plan,
        changed_rows: Mapping[Constant | None, int],
        table_rows: Mapping[Port, int | None],
        seed: int,
        guess: int,
    ) -> None:
        """`changed_rows` are those in which a table changed most. Random indices would hardly ever meet them.

        `table_rows` are the sizes of tables that no graph shows.
        """
        self._shapes, self._plan, self._changed_rows = shapes, plan, changed_rows
        self._unknown_limit = _UNKNOWN_LIMITS[guess]
        self._has_cache = any(map(is_cache, shapes))
        self._past = sizes[Meaning.PAST] if self._has_cache else 0
        self._rng = np.random.default_rng([seed, plan.draw] if plan.draw else seed)
        self._tables = {port: [] if port.is_float else uses.tables(port) for port in shapes}
        for port, rows in table_rows.items():
            if rows:
                self._tables[port].insert(0, uses.LookupTable(rows, None))

    def values(self, port: Port) -> Array:
        shape, dtype = self._shapes[port], port.tensor_type.dtype
        if dtype == "string":
            words = [decode(each) for each in uses.categories(port) if isinstance(each, bytes)] or _WORDS
            return np.array(words, object)[self._rng.integers(len(words), size=shape), ...]
        if is_mask(port) and shape:
            return ~self._mask(port, shape) if "pad" in port.words else self._mask(port, shape)
        if dtype == "bool":
            return self._rng.random(shape) < 0.5 if np.prod(shape) > 1 else np.full(shape, self._flag(port))
        return self._floats(port, shape) if port.is_float else self._integers(port, shape)

    def values_like(self, port: Port, like: Array) -> Array:
        """Other values of the sort that a sample has. A sample of one value, such as zeros, says nothing of that."""
        shape = self._shapes[port]
        if like.dtype == bool and like.size == 1:
            return np.full(shape, like.item() == self._plan.flag)
        if like.ndim < 2 and like.size <= _FEW and like.shape == shape and not self._is_understood(port):
            return like
        if is_mask(port) and shape and np.isin(like, (0, 1)).all():
            is_inverted = like.astype(bool).mean() < 0.5
            return ~self._mask(port, shape) if is_inverted else self._mask(port, shape)
        if like.size and (is_mask(port) or not np.isfinite(like).all()):
            return like[np.ix_(*(np.arange(size) % own for size, own in zip(shape, like.shape, strict=True)))]
        if not like.size or self._is_understood(port) or (port.is_float and like.min() == like.max()):
            return self.values(port)
        values: Array = self._rng.choice(like.ravel(), shape)
        return self._enlarged(values.astype(np.float32)) if port.is_float else values

    def _is_understood(self, port: Port) -> bool:
        """Integers that must fit a table, or the other inputs."""
        return not port.is_float and bool(self._tables[port] or is_length(port) or "position" in port.words)

    def _flag(self, port: Port) -> bool:
        """Merged decoders are told whether there is a cache."""
        is_cache_empty = self._has_cache and not self._past and "cache" in port.words
        return self._plan.flag and not is_cache_empty

    def _enlarged(self, values: Array) -> Array:
        """Off centre too, where they have both signs, so that a mean grows with them."""
        if self._plan.factor == 1:
            return values
        shift = values.std() / 2 if values.min(initial=0) < 0 else 0
        return np.asarray((values + shift) * self._plan.factor, np.float32)

    def mapping(self, port: Port, key_dtype: str | None) -> dict[Any, float]:
        keys = [decode(each) if isinstance(each, bytes) else each for each in uses.categories(port)]
        keys = keys or list(_WORDS if key_dtype == "string" else range(_FEW))
        return {key: float(np.float32(self._rng.standard_normal())) for key in keys}

    def _mask(self, port: Port, shape: Sizes) -> Array:
        """The last row ends in padding or, beside a cache, starts with it, as generating has it."""
        mask, row = np.ones(shape, bool), (-1, ...) if len(shape) > 1 else ()
        if mask.size and not self._past and shape[-1] > _PADDED + 1:
            mask[(*row, slice(_PADDED) if self._plan.pads_left else slice(-_PADDED, None))] = False
        elif mask.size and 1 < self._past < shape[-1] and not uses.is_counted(port):
            mask[(*row, slice(self._past // 2))] = False
        return mask

    def _floats(self, port: Port, shape: Sizes) -> Array:
        if len(shape) < 2 and np.prod(shape) <= _FEW and all(isinstance(n, int) for n in port.tensor_type.shape or ()):
            # Probably scales or rates, of which a negative one makes no sense.
            return np.asarray(self._rng.uniform(0.5, 1, shape), np.float32)
        if port.scales:
            lowest, highest = max(scale.lowest for scale in port.scales), min(scale.highest for scale in port.scales)
            noise = self._rng.standard_normal(shape) * (highest - lowest) / 8
            return np.asarray((lowest + highest) / 2 + noise, np.float32)
        values = self._enlarged(self._rng.standard_normal(shape, np.float32))
        with contextlib.suppress(ValueError):  # A list that fits no row is the runtime's to refuse.
            for offset, scale in uses.scalings(port):
                values = np.array(values / np.where(np.equal(scale, 0), 1, scale) + offset, np.float32).reshape(shape)
        for missing in uses.missing_values(port):
            values.flat[::_MISSING_EVERY] = missing
        if len(shape) == 2:
            for feature, thresholds in uses.thresholds(port).items():
                if 0 <= feature < shape[1]:
                    spread = np.ptp(thresholds) / 20 or abs(thresholds[0]) / 20 or 1
                    values[:, feature] = values[:, feature] * spread + self._rng.choice(thresholds, shape[0])
        return values

    def _integers(self, port: Port, shape: Sizes) -> Array:
        tables, words = self._tables[port], port.words
        if is_sample_rate(port):
            return np.full(shape, self._plan.sample_rate)
        if "position" in words and shape:
            return np.broadcast_to(self._past + np.arange(shape[-1]), shape).copy()
        if is_length(port) and not tables:
            return self._lengths(port, shape)
        if tables:
            limit = min(each.rows for each in tables)
            values = np.asarray(self._rng.integers(limit, size=shape))
            rows = [self._changed_rows[each.constant] for each in tables if each.constant in self._changed_rows]
            rows = [row for row in dict.fromkeys(rows) if row < limit][: values.size]
            if self._plan.has_last_ids:
                # The first table is the old model's, of which the new one may have lost the end.
                rows = [0, *range(tables[0].rows - 1, 0, -1)[:_FEW]][: values.size]
            values.flat[: len(rows)] = rows
            return values
        if known := [each for each in uses.categories(port) if isinstance(each, int)]:
            return np.asarray(self._rng.choice(known, shape))
        if port.tensor_type.dtype in ("int8", "uint8"):
            return np.asarray(self._rng.integers(256, size=shape)).astype(port.tensor_type.dtype)
        if len(shape) > 1 and any(self._tables[each] and other == shape for each, other in self._shapes.items()):
            return self._mask(port, shape)
        # One alone is likely a count, and with none of something nothing would run.
        return (
            self._rng.integers(self._unknown_limit, size=shape)
            if np.prod(shape) > 1
            else np.full(shape, min(3, self._unknown_limit))
        )

    def _lengths(self, port: Port, shape: Sizes) -> Array:
        others = [(each, own) for each, own in self._shapes.items() if len(own) > 1 and not is_cache(each)]
        longest = _sequence_length(*others[0]) if others else _FEW
        if "past" in port.words:
            return np.full(shape, self._past)
        lengths = np.full(shape, longest + self._past if "total" in port.words else longest)
        if lengths.size > 1 and longest > _PADDED and not self._past:
            lengths[-1] -= _PADDED
        return lengths


def _sequence_length(port: Port, shape: Sizes) -> int:
    declared = port.tensor_type.shape or (None,) * len(shape)
    free = [at for at, dim in enumerate(declared[: len(shape)]) if not (isinstance(dim, int) and dim >= 0)]
    named = [at for at in free if re.search("seq|len|time", str(declared[at]).lower())]
    return shape[next(iter([*named, *filter(None, free)]), 1)]
