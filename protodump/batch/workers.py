"""Do many jobs on all cores, in forked workers that inherit the work as it is."""

import gc
import os
import signal
from collections.abc import Callable
from typing import Any, TypeVar

from protodump.base import process
from protodump.base.errors import ProtodumpError
from protodump.base.progress import progress

Item = TypeVar("Item")
Result = TypeVar("Result")

_work: Callable[[Any], Any]  # set only in a worker


def map_in_turn(work: Callable[[Item], Result], items: list[Item]) -> list[Result]:
    return [_do(work, item) for item in items]


def map_on_all_cores(work: Callable[[Item], Result], items: list[Item]) -> list[Result]:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if min(cores, len(items)) < 2 or not process.may_fork():
        return map_in_turn(work, items)
    import multiprocessing
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    progress.begin("Comparing models", len(items))
    pool = ProcessPoolExecutor(min(cores, len(items)), multiprocessing.get_context("fork"), _start_worker, (work,))
    results = []
    try:
        for result in pool.map(_do_in_worker, items):
            results.append(result)
            progress.advance()
    except BrokenProcessPool:
        raise ProtodumpError("a worker was killed, perhaps for want of memory; compare the models one by one") from None
    except BaseException:
        for worker in multiprocessing.active_children():
            worker.kill()
        raise
    pool.shutdown()
    return results


def _start_worker(work: Callable[[Any], Any]) -> None:
    global _work
    _work = work
    # Ctrl-C reaches the workers too, and should end them without a word.
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def _do_in_worker(item: Any) -> Any:
    return _do(_work, item)


def _do(work: Callable[[Item], Result], item: Item) -> Result:
    result = work(item)
    # The command line turns the collector off, and graphs are full of cycles.
    gc.collect(0)
    return result
