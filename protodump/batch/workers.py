"""Do many jobs on all cores, in forked workers that inherit the work as it is."""

import gc
import os
import signal
from collections.abc import Callable
from typing import Any, TypeVar

from protodump.base import process
from protodump.base.cores import core_count
from protodump.base.errors import ProtodumpError
from protodump.base.progress import progress

JobT = TypeVar("JobT")
OutcomeT = TypeVar("OutcomeT")

_SECONDS_TO_END = 2

_work: Callable[[Any], Any]  # set only in a worker


def map_in_turn(work: Callable[[JobT], OutcomeT], items: list[JobT]) -> list[OutcomeT]:
    return [_do(work, item) for item in items]


def map_on_all_cores(work: Callable[[JobT], OutcomeT], items: list[JobT]) -> list[OutcomeT]:
    cores = core_count()
    if min(cores, len(items)) < 2 or not process.may_fork():
        return map_in_turn(work, items)
    import multiprocessing
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    progress.begin("Comparing models", len(items))
    pool = ProcessPoolExecutor(min(cores, len(items)), multiprocessing.get_context("fork"), _start_worker, (work,))
    results = []
    try:
        with process.signals_held():
            # `map` would cancel the rest on a signal, which makes the pool's own thread print a traceback.
            futures = [pool.submit(_do_in_worker, item) for item in items]
        for future in futures:
            results.append(future.result())
            progress.advance()
    except BrokenProcessPool:
        raise ProtodumpError(
            "a worker was killed, perhaps because memory ran out; compare the models one by one"
        ) from None
    except BaseException:
        running = multiprocessing.active_children()
        for worker in running:
            worker.terminate()
        for worker in running:
            worker.join(_SECONDS_TO_END)
            worker.kill()
        raise
    pool.shutdown()
    return results


def _start_worker(work: Callable[[Any], Any]) -> None:
    global _work
    _work = work
    # Ctrl-C reaches the workers too, and should end them without a word.
    for number in {signal.SIGINT, signal.SIGTERM, *process.ending_signals()}:
        signal.signal(number, _end_worker)
    process.release_signals()


def _end_worker(number: int, _: object) -> None:
    process.end_children()
    os._exit(128 + number)


def _do_in_worker(item: Any) -> Any:
    return _do(_work, item)


def _do(work: Callable[[JobT], OutcomeT], item: JobT) -> OutcomeT:
    result = work(item)
    # The command line turns the collector off, and graphs are full of cycles.
    gc.collect(0)
    return result
