"""Whether protodump has this process to itself, or is a library in someone else's.

Only in its own process may it fork, or load half of a package. Importing protodump never claims a process.
"""

import os
from functools import cache

_is_ours = False


def claim() -> None:
    global _is_ours
    _is_ours = True
    # The arrays here are too small for BLAS threads, which take long to start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def is_ours() -> bool:
    return _is_ours


def may_fork() -> bool:
    return _is_ours and hasattr(os, "fork")


@cache
def reuse_freed_memory() -> None:
    """Freeing one large block teaches glibc to reuse smaller ones.

    Without that it maps fresh pages for every chunk and array, which doubles the time that weights take.
    """
    bytes(16 << 20)
