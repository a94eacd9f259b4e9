"""Whether protodump has this process to itself, or is a library in someone else's.

Only in its own process may it fork, or load half of a package. Importing protodump never claims a process.
"""

import contextlib
import os
import signal
import warnings
from collections.abc import Iterator
from functools import cache

_is_ours = False
_children: set[int] = set()
_left_to_exit: list[object] = []


def claim() -> None:
    global _is_ours
    _is_ours = True
    # The arrays here are too small for BLAS threads, which take long to start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def is_ours() -> bool:
    return _is_ours


def may_fork() -> bool:
    return _is_ours and hasattr(os, "fork")


def leave_to_exit(result: object) -> None:
    """Freeing a large result takes time, which the end of our own process spares."""
    if _is_ours:
        _left_to_exit.append(result)


@cache
def reuse_freed_memory() -> None:
    """Freeing one large block teaches glibc to reuse smaller ones.

    Without that it maps fresh pages for every chunk and array, which doubles the time that weights take.
    """
    bytes(16 << 20)


def ending_signals() -> list[int]:
    """Those that ask a process to end, and that whoever started this one has not had it ignore."""
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    return [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]


@contextlib.contextmanager
def signals_held() -> Iterator[None]:
    """Around a fork, where a signal would be lost or would leave a child that nobody knows of."""
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, *ending_signals()])
    try:
        yield
    finally:
        release_signals()


def release_signals() -> None:
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])


def fork() -> int:
    """A child that `end_children` will end, unless `end_child` has."""
    with signals_held(), warnings.catch_warnings():
        # Python warns of locks held by other threads. The child's time limit ends such a wait.
        warnings.simplefilter("ignore", DeprecationWarning)
        child = os.fork()
        if child:
            _children.add(child)
        else:
            for number in (signal.SIGINT, *ending_signals()):
                signal.signal(number, signal.SIG_DFL)
    return child


def end_child(child: int) -> int | None:
    """Returns its exit code, if that can be had."""
    _children.discard(child)
    try:
        os.kill(child, signal.SIGKILL)
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    except (ProcessLookupError, ChildProcessError):
        return None


def end_children() -> None:
    for child in list(_children):
        end_child(child)
