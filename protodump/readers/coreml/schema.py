"""Core ML's schema, from coremltools. Importing that package takes seconds, and its `proto` folder needs none of it."""

import importlib
import sys
import types
from typing import Any

from protodump.base import extras
from protodump.readers.protobuf.skeleton import TensorLayout

_PACKAGE = "protodump_coreml_schema"
# A neural network's weights. An ML Program keeps its large ones in a file of their own.
WEIGHT_FIELDS = ("floatValue", "float16Value", "rawValue", "int8RawValue")
LAYOUT = TensorLayout("CoreML.Specification.WeightParams", "", frozenset(WEIGHT_FIELDS))


def model_class() -> Any:
    if _PACKAGE not in sys.modules:
        package = types.ModuleType(_PACKAGE)
        package.__path__ = [str(extras.COREML.path("proto"))]
        sys.modules[_PACKAGE] = package
    return importlib.import_module(f"{_PACKAGE}.Model_pb2").Model
