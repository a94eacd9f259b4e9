"""Write a file whole or not at all."""

import contextlib
import errno
import os
import re
import stat
from collections.abc import Iterable

from protodump.base.errors import ProtodumpError


def save(path: str, pieces: Iterable[bytes], inputs: Iterable[str] = ()) -> None:
    """An existing file stays as it was until the new one is complete, and no input is written over."""
    if os.path.exists(path) and any(os.path.exists(each) and os.path.samefile(path, each) for each in inputs):
        raise ProtodumpError(f"{path} is an input, and inputs are never written to; choose another output")
    try:
        if (descriptor := _descriptor_named(path)) is not None:
            # Opening it anew would start at the top, and wipe what the shell meant to append to.
            with open(os.dup(descriptor), "wb") as stream:
                stream.writelines(pieces)
        elif os.path.exists(path) and not os.path.isfile(path):
            with open(path, "wb") as device:
                device.writelines(pieces)
        else:
            _replace(os.path.realpath(path), pieces)
    except OSError as error:
        if is_closed_pipe(error) and not os.path.isfile(path):
            return
        fix = (
            "create its folder first"
            if isinstance(error, FileNotFoundError)
            else "free some space or choose another path"
        )
        raise ProtodumpError(f"{path} cannot be written: {(error.strerror or str(error)).lower()}; {fix}") from None


def is_closed_pipe(error: OSError) -> bool:
    # Windows says EINVAL.
    return error.errno in (errno.EPIPE, errno.EINVAL)


def _descriptor_named(path: str) -> int | None:
    numbered = re.fullmatch(r"/(?:dev|proc/self)/fd/([0-9]{1,9})", path)
    return int(numbered[1]) if numbered else {"/dev/stdout": 1, "/dev/stderr": 2}.get(path)


def _replace(path: str, pieces: Iterable[bytes]) -> None:
    # Replacing a file needs no right to write to it, and root has that right whatever the file's mode.
    if os.path.exists(path) and not (os.access(path, os.W_OK) and os.stat(path).st_mode & 0o222):
        raise ProtodumpError(f"{path} is read-only; make it writable, or choose another output")
    draft = os.path.join(os.path.dirname(path), f".protodump-{os.urandom(6).hex()}.part")
    try:
        with open(draft, "xb") as file:
            file.writelines(pieces)
        if os.path.exists(path):
            os.chmod(draft, stat.S_IMODE(os.stat(path).st_mode))
        os.replace(draft, path)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(draft)
