"""Share the work on one large tensor among the cores. NumPy and reading let other threads run meanwhile."""

import contextlib
import itertools
import os
import threading
from collections.abc import Callable, Iterable
from typing import Any, Generic, TypeVar

T = TypeVar("T")
# More would only wait for the interpreter, and each holds some megabytes.
_MOST_THREADS = 4

# For what reading a tensor may have to do first, such as a download or an unpacking.
one_thread_at_a_time = threading.RLock()


class computed_once(Generic[T]):
    """A `cached_property` that two threads never work out side by side."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute

    def __get__(self, instance: Any, owner: type | None = None) -> T:
        name, kept = self._compute.__name__, vars(instance)
        with one_thread_at_a_time:
            if name not in kept:
                kept[name] = self._compute(instance)
        value: T = kept[name]
        return value


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def on_all_cores(work: Callable[[int, T], None], items: Iterable[T]) -> None:
    """Calls `work` with each item and its number, in any order. Of several errors, it raises that of the first item.

    Only one thread at a time draws an item, so they may come from a stream.
    """
    remaining = iter(items)
    first_two = list(itertools.islice(remaining, 2))
    if len(first_two) < 2:
        for item in first_two:
            work(0, item)
        return
    shared = _SharedWork(work, itertools.chain(first_two, remaining))
    started = []
    try:
        # Where the system allows no more threads, this one does it all.
        with contextlib.suppress(RuntimeError):
            for _ in range(min(core_count(), _MOST_THREADS) - 1):
                thread = threading.Thread(target=shared.do, daemon=True)
                thread.start()
                started.append(thread)
        shared.do()
        for thread in started:
            thread.join()
    finally:
        shared.is_over = True
    if shared.errors:
        raise shared.errors[min(shared.errors)]


class _SharedWork(Generic[T]):
    def __init__(self, work: Callable[[int, T], None], items: Iterable[T]) -> None:
        self._work, self._items = work, iter(items)
        self._numbers, self._drawing = itertools.count(), threading.Lock()
        self.errors: dict[int, Exception] = {}
        self.is_over = False

    def do(self) -> None:
        while not (self.is_over or self.errors):
            try:
                with self._drawing:
                    number = next(self._numbers)
                    drawn = list(itertools.islice(self._items, 1))
                if not drawn:
                    return
                self._work(number, drawn[0])
            except Exception as error:
                self.errors[number] = error
