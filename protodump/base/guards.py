"""The limits on isolated work, and the ways in which it can fail."""

import contextlib
import faulthandler
import os
import signal
from collections.abc import Callable, Iterator
from typing import NamedTuple

from protodump.base import limits, process


class Failure(NamedTuple):
    """Returned in place of a result. `reason` completes a sentence such as "shape inference failed: ..."."""

    reason: str


class TimedOut(Failure):
    __slots__ = ()


def failure_of(error: Exception) -> Failure:
    if isinstance(error, MemoryError):
        return Failure("it ran out of memory")
    first_line = str(error).strip().partition("\n")[0]
    return Failure(first_line[:300] or type(error).__name__)


def failure_of_exit(exit_code: int | None, seconds: int) -> Failure:
    """For a process that ended without an answer."""
    ran_out_of_time = hasattr(signal, "SIGALRM") and exit_code == -signal.SIGALRM
    return TimedOut(f"it took over {seconds} s") if ran_out_of_time else Failure("it crashed")


def silence() -> None:
    """Whatever happens in this process, the user hears of it only through its answer."""
    faulthandler.disable()
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)
    os.dup2(nowhere, 2)
    for number in (signal.SIGINT, *process.ending_signals()):
        signal.signal(number, signal.SIG_DFL)


def pickled_outcome(work: Callable[[], object], seconds: int, memory: int = limits.NATIVE_BYTES) -> bytes:
    import pickle

    with _time_limit(seconds):
        try:
            _limit_memory(memory)
            return pickle.dumps(work())
        except Exception as error:
            return pickle.dumps(failure_of(error))


@contextlib.contextmanager
def _time_limit(seconds: int) -> Iterator[None]:
    """Ends the whole process, since native code cannot be interrupted."""
    if hasattr(signal, "alarm"):
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(seconds)
        yield
        signal.alarm(0)
    else:
        faulthandler.dump_traceback_later(seconds, exit=True)
        yield
        faulthandler.cancel_dump_traceback_later()


def _limit_memory(memory: int) -> None:
    """Only Linux says how much is in use already."""
    with contextlib.suppress(OSError, ValueError), open("/proc/self/statm") as statm:
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        in_use = int(statm.read().split()[0]) * resource.getpagesize()
        hard_limit = resource.getrlimit(resource.RLIMIT_AS)[1]
        resource.setrlimit(resource.RLIMIT_AS, (in_use + memory, hard_limit))
