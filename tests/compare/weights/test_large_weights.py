"""Weights of many portions, which threads share, against plain arithmetic in float64."""

import threading

import ml_dtypes
import numpy as np
import pytest

from protodump.analysis.values.arrays import each_repeated, sums_of_squares
from protodump.analysis.values.rounding import WithRounding
from protodump.analysis.values.views import Rounding, Stored
from protodump.base import cores
from protodump.base.errors import Unreadable
from protodump.base.progress import progress
from protodump.compare.weights.measuring import measure
from protodump.compare.weights.rounding_check import RoundingCheck
from protodump.compare.weights.tolerance import Allowance
from protodump.model.blob import Lazy, MemoryBlob
from protodump.model.tensor import Tensor

SHAPE = 1100, 1024


@pytest.fixture(autouse=True)
def four_cores(monkeypatch):
    monkeypatch.setattr(cores, "core_count", lambda: 4)


def noise(seed, deviation=0.02):
    return np.random.default_rng(seed).standard_normal(SHAPE, np.float32) * np.float32(deviation)


def stored(array):
    return Stored(Tensor("w", array.dtype.name, array.shape, MemoryBlob(array.tobytes())))


def turned(array):
    return stored(array.T).transposed((1, 0))


def cropped(array):
    return stored(np.concatenate([array, array[:1]])).cropped([range(size) for size in SHAPE])


@pytest.mark.parametrize("tolerance", [None, Allowance(0, 0), Allowance(1e-4, 0.01)])
@pytest.mark.parametrize("view", [stored, turned, cropped])
@pytest.mark.parametrize("dtypes", [("f4", "f4"), ("f2", "f2"), (ml_dtypes.bfloat16, "f2")])
def test_the_figures_are_those_of_float64(dtypes, view, tolerance):
    old, new = noise(0).astype(dtypes[0]), (noise(0) + noise(1, 4e-4)).astype(dtypes[1])
    before, after = old.astype(np.float64), new.astype(np.float64)
    gaps, (absolute, relative) = np.abs(after - before), tolerance or (0, 0)
    delta = measure(stored(old), view(new), tolerance)
    assert delta.changed == np.count_nonzero(gaps > absolute + relative * np.abs(before))
    assert delta.max_abs == gaps.max() == gaps[tuple(delta.max_at)]
    norms = [np.sqrt(np.square(values).sum()) for values in (before, after, gaps)]
    assert [delta.old_l2, delta.new_l2, delta.moved_l2] == pytest.approx(norms, rel=3e-7)


def test_of_equal_moves_the_first_is_named_and_the_figures_are_those_of_one_core(monkeypatch):
    old = noise(0)
    old[600::100, 7] = 0
    new = old.copy()
    new[600::100, 7] = 1
    delta = measure(stored(old), stored(new), None, same_bytes=600 * 4096)
    assert (delta.changed, delta.max_at) == (5, [600, 7])
    monkeypatch.setattr(cores, "core_count", lambda: 1)
    assert measure(stored(old), stored(new), None) == delta


def test_a_nan_in_a_late_portion_is_the_largest_move():
    new = noise(0) + noise(1, 1e-3)
    new[1099, 5] = np.nan
    delta = measure(stored(noise(0).astype("f2")), stored(new.astype("f2")), None)
    assert (delta.new_nan, delta.max_at) == (1, [1099, 5])


@pytest.mark.parametrize(("spoiled_rows", "is_rounding"), [(0, True), (2, False)])
def test_a_band_holds_for_each_part_of_a_portion(spoiled_rows, is_rounding):
    """Two lost rows would hide among the 520 of a portion."""
    old, new = noise(0), noise(0) + noise(1, 0.02 * 0.07)
    new[500 : 500 + spoiled_rows] = 0
    source, target = stored(old), WithRounding(stored(new), Rounding(band=0.1))
    check = RoundingCheck(source, target, is_direction_known=True)
    assert measure(source, target, None, check=check).rounding is is_rounding


@pytest.mark.parametrize("view", [stored, cropped])
def test_progress_moves_within_a_weight(view):
    progress.begin("Comparing weights")
    measure(stored(noise(0)), view(noise(1)), None)
    assert progress.done == noise(0).nbytes


def test_threads_open_a_blob_once():
    openings, meeting = [], threading.Barrier(4)
    blob = Lazy(lambda: openings.append(threading.Event().wait(0.02)) or MemoryBlob(b"abcd"))
    found = {}

    def read(number, offset):
        meeting.wait(60)
        found[number] = blob.read(offset, 1)

    cores.on_all_cores(read, range(4))
    assert found == {0: b"a", 1: b"b", 2: b"c", 3: b"d"} and len(openings) == 1


def test_the_error_of_the_first_item_is_raised_though_it_comes_last():
    has_failed = threading.Event()

    def fail(number, _):
        if number == 0:
            has_failed.wait(60)
        has_failed.set()
        raise Unreadable(f"item {number}")

    with pytest.raises(Unreadable, match="item 0"):
        cores.on_all_cores(fail, range(100))


def test_an_error_of_the_stream_is_raised():
    def items():
        yield from range(5)
        raise Unreadable("cut short")

    with pytest.raises(Unreadable, match="cut short"):
        cores.on_all_cores(lambda number, item: None, items())


def test_all_is_done_where_no_thread_can_start(monkeypatch):
    def refuse(_):
        raise RuntimeError

    monkeypatch.setattr(threading.Thread, "start", refuse)
    done = []
    cores.on_all_cores(lambda number, item: done.append(item), "abc")
    assert done == ["a", "b", "c"]


@pytest.mark.parametrize("part_size", [65_536, 65_088, 55_001, 2_000_000])
def test_the_squares_of_parts_are_those_of_float64(part_size):
    values = noise(0).ravel()
    parts = np.split(values.astype(np.float64), range(part_size, values.size, part_size))
    assert sums_of_squares(values, part_size) == pytest.approx([np.square(part).sum() for part in parts], rel=5e-7)


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_values_repeat_as_in_numpy(axis):
    values = np.arange(24).reshape(4, 3, 2).T
    assert np.array_equal(each_repeated(values, 32, axis), np.repeat(values, 32, axis))
