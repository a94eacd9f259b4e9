"""The nodes of llama.cpp's graph, as its callback shows them. llama-cpp-python does not wrap this part of ggml.h."""

import ctypes
import sys
from collections import Counter
from functools import cache
from typing import Any

import numpy as np

from protodump.base import extras
from protodump.model.graph import Node
from protodump.model.widening import Array

_NO_OP, _FLOAT32, _FOR_WEIGHTS = 0, 0, 1
_WRITING = ("SET_ROWS", "CPY")
AbortCallback = ctypes.CFUNCTYPE(None, ctypes.c_char_p)


class GgmlTensor(ctypes.Structure):
    """The start of `struct ggml_tensor`."""

    _fields_ = (
        ("type", ctypes.c_int),
        ("buffer", ctypes.c_void_p),
        ("sizes", ctypes.c_int64 * 4),
        ("strides", ctypes.c_size_t * 4),
        ("op", ctypes.c_int),
        ("parameters", ctypes.c_int32 * 16),
        ("flags", ctypes.c_int32),
        ("sources", ctypes.c_void_p * 10),
        ("shown", ctypes.c_void_p),  # the tensor of which it is a view
        ("offset", ctypes.c_size_t),
        ("data", ctypes.c_void_p),
        ("name", ctypes.c_char * 64),
    )


@cache
def library() -> ctypes.CDLL:
    # The package has several copies of ggml's library, and the one in use is found through llama.cpp's.
    name = {"win32": "ggml-base.dll", "darwin": "libllama.dylib"}.get(sys.platform, "libllama.so")
    found = ctypes.CDLL(str(extras.LLAMA.path(f"lib/{name}")))
    for function, result in (
        (found.ggml_op_desc, ctypes.c_char_p),
        (found.ggml_nbytes, ctypes.c_size_t),
        (found.ggml_backend_buffer_get_usage, ctypes.c_int),
    ):
        function.argtypes, function.restype = [ctypes.c_void_p], result
    found.ggml_set_abort_callback.argtypes = [AbortCallback]
    return found


class GraphReader:
    """Makes a Node of each tensor that is computed. Its notes have the names of the weights that it reads."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self._names: dict[int, str] = {}  # by address. A cache has the name of what last wrote to it
        self._counts = Counter[str]()

    def node_at(self, address: int) -> Node:
        tensor, op = GgmlTensor.from_address(address), library().ggml_op_desc(address).decode()
        name = _name(tensor)
        self._counts[name] += 1
        if self._counts[name] > 1:
            name += f" #{self._counts[name]}"
        sources = list(filter(None, tensor.sources))
        weights = [_name(whole) for whole in map(_whole, sources) if _is_weight(whole)]
        inputs = [self._names[source] for source in sources if source in self._names]
        self.nodes.append(Node(name, op, inputs, [name], notes={"number": len(self.nodes), "weights": weights}))
        self._names[address] = name
        if op in _WRITING and tensor.shown:
            self._names[tensor.shown] = name
        return self.nodes[-1]


def values_at(address: int) -> Array | None:
    """Its own memory, with the innermost axis last. None unless it holds float32 that this run computed."""
    tensor = GgmlTensor.from_address(address)
    size = library().ggml_nbytes(address)
    if tensor.type != _FLOAT32 or _whole(address).op == _NO_OP or not size:
        return None
    memory: Any = (ctypes.c_char * size).from_address(tensor.data)
    return np.ndarray(tuple(tensor.sizes)[::-1], np.float32, memory, strides=tuple(tensor.strides)[::-1])


def _name(tensor: GgmlTensor) -> str:
    return str(tensor.name.decode(errors="replace").strip())


def _whole(address: int) -> GgmlTensor:
    tensor = GgmlTensor.from_address(address)
    return GgmlTensor.from_address(tensor.shown) if tensor.shown else tensor


def _is_weight(tensor: GgmlTensor) -> bool:
    return bool(tensor.buffer) and library().ggml_backend_buffer_get_usage(tensor.buffer) == _FOR_WEIGHTS
