"""Write a file whole or not at all."""

import contextlib
import os
import stat
from collections.abc import Iterable

from protodump.base.errors import ProtodumpError


def save(path: str, pieces: Iterable[bytes], inputs: Iterable[str] = ()) -> None:
    """An existing file stays as it was until the new one is complete, and no input is written over."""
    if os.path.exists(path) and any(os.path.exists(each) and os.path.samefile(path, each) for each in inputs):
        raise ProtodumpError(f"{path} is an input, and inputs are never written to; choose another output")
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            with open(path, "wb") as device:
                device.writelines(pieces)
        else:
            _replace(os.path.realpath(path), pieces)
    except BrokenPipeError:
        raise
    except OSError as error:
        fix = (
            "create its folder first"
            if isinstance(error, FileNotFoundError)
            else "free some space or choose another path"
        )
        raise ProtodumpError(f"{path} cannot be written: {(error.strerror or str(error)).lower()}; {fix}") from None


def _replace(path: str, pieces: Iterable[bytes]) -> None:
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
