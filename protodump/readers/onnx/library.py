"""onnx's schema and C++ extension, without the second that `import onnx` can take.

Both load by file path, with no need of the package's `__init__`. Only in its own process does protodump do so:
a library should not leave half a package in `sys.modules`.
"""

import importlib
import importlib.machinery
import importlib.util
import sys
from typing import Any

from protodump.base import process


def schema() -> Any:
    return _module("onnx.onnx_ml_pb2")


def native() -> Any:
    return _module("onnx.onnx_cpp2py_export")


def _module(name: str) -> Any:
    if name not in sys.modules and process.is_ours() and "onnx" not in sys.modules:
        package = importlib.util.find_spec("onnx")
        places = package.submodule_search_locations if package else None
        spec = importlib.machinery.PathFinder.find_spec(name, places) if places else None
        if spec is not None and spec.loader is not None:
            try:
                # Under its real name, or a later `import onnx` would load it again and abort.
                sys.modules[name] = importlib.util.module_from_spec(spec)
                spec.loader.exec_module(sys.modules[name])
            except ImportError:
                sys.modules.pop(name, None)
    return sys.modules.get(name) or importlib.import_module(name)
