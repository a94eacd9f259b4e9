"""Read one sample of `--inputs`."""

import zipfile
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from protodump.base.errors import ProtodumpError
from protodump.compare.policy.options import GivenSample
from protodump.sources.files import describe_os_error


def read_sample(given: GivenSample) -> Mapping[str, Any] | tuple[Any, ...]:
    """Its values by name, or in the order of the inputs."""
    if not isinstance(given, str):
        return given
    fix = "save the inputs by name with numpy.savez"
    try:
        if not zipfile.is_zipfile(given):
            with open(given, "rb"):
                raise ProtodumpError(f"{given} is not an .npz file; {fix}")
        with np.load(given, allow_pickle=False) as arrays:
            return dict(arrays)
    except OSError as error:
        raise ProtodumpError(describe_os_error(given, error)) from None
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error):
        cause = "it is damaged, or holds pickled objects, which are never loaded"
        raise ProtodumpError(f"{given} cannot be read: {cause}; {fix}") from None
