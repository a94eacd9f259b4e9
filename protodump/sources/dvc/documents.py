"""The YAML of DVC's files, with the values that DVC finds in it."""

import re
from typing import Any

import yaml

from protodump.base import limits
from protodump.sources.text import decoded

# All that a damaged or unexpected document can raise, in its parser or in the code that walks it.
DOCUMENT_FAULTS = (yaml.YAMLError, AttributeError, LookupError, TypeError, ValueError, OSError, RecursionError)


class _Loader(yaml.SafeLoader):
    """DVC reads YAML 1.2, where `no` is text and `1e-3` a number. The loader in C can overflow its stack."""


_BOOLS = {"true": True, "false": False}
_Loader.add_constructor("tag:yaml.org,2002:bool", lambda _, node: _BOOLS.get(node.value.lower(), node.value))
_Loader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[-+]?\d+(\.\d*)?[eE][-+]?\d+\Z"), "-+0123456789")


def parsed(content: bytes) -> Any:
    if len(content) > limits.MAX_POINTER_BYTES:
        raise ValueError
    return yaml.load(decoded(content, "strict"), _Loader)
