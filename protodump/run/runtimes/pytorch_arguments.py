"""Between a module's arguments and results, which may be nested, and arrays by name."""

import dataclasses
import inspect
from collections.abc import Iterator, Mapping
from typing import IO, Any, NamedTuple

import numpy as np
import torch

from protodump.analysis.graph.flow import Vertex
from protodump.base.errors import ProtodumpError
from protodump.model import dtypes
from protodump.model.graph import Value
from protodump.model.types import ValueType
from protodump.model.widening import Array
from protodump.run.modules import dtype_of
from protodump.run.runtimes.outcomes import Feed
from protodump.run.runtimes.runtime import RunRequest
from protodump.run.samples import read_sample
from protodump.run.values import RunValue, is_beyond_numpy, value_of

_MOST_CHANNELS = 4


class _Slot(NamedTuple):
    """Where an input goes in a sample."""

    name: str
    is_number: bool = False  # the module takes it as Python's own


class Arguments:
    def __init__(self, module: Any, request: RunRequest) -> None:
        self._module, self._request = module, request
        self._parameters = _parameters_of(module)
        self._other_inputs = [vertex for vertex in request.other.main.inputs if not vertex.inputs]
        weights = [*module.parameters(), *module.buffers()]
        self._device = weights[0].device if weights else torch.device("cpu")
        self._float = next((dtype_of(each) for each in weights if each.is_floating_point()), "float32")
        self._types: dict[str, ValueType] = {}
        self.samples: list[dict[str, Array]] = []
        self._calls = [self._read(sample) for sample in self._given()] or [self._without_sample()]
        for vertex in self._other_inputs:
            if vertex.name not in self._types and self.takes(vertex.name) and self._lacks_inputs():
                self._types[vertex.name] = self.type_for(vertex.name, vertex)
        places = {name: at for at, name in enumerate(self._parameters)}
        names = sorted(self._types, key=lambda name: places.get(name.partition(".")[0], len(places)))
        self.inputs = [Value(name, self._types[name]) for name in names]

    def takes(self, name: str) -> bool:
        """As a keyword."""
        return name in self._parameters

    def _lacks_inputs(self) -> bool:
        return len(self._types) < len(self._other_inputs)

    def _given(self) -> list[Mapping[str, Any] | tuple[Any, ...]]:
        """Two modules get the same samples."""
        sides = self._request.pairing.old, self._request.pairing.new
        own = [side.original.document.samples for side in sides if side.dialect.is_code]
        return [read_sample(sample) for sample in self._request.policy.inputs or next(filter(None, own), ())]

    def _read(self, sample: Mapping[str, Any] | tuple[Any, ...]) -> tuple[list[Any], dict[str, Any]]:
        exported = [vertex.name for vertex in self._other_inputs]
        if isinstance(sample, Mapping) and set(sample) <= set(exported) and not any(map(self.takes, sample)):
            # They are named as the export has them.
            sample = tuple(sample[name] for name in exported if name in sample)
        self.samples.append({})
        if isinstance(sample, Mapping):
            return [], {name: self._slots(value, name) for name, value in sample.items()}
        names = [*self._parameters, *(f"input{at}" for at in range(len(self._parameters), len(sample)))]
        return [self._slots(value, name) for value, name in zip(sample, names, strict=False)], {}

    def _slots(self, value: Any, name: str) -> Any:
        # An exporter may have made an input of a plain number.
        is_number = isinstance(value, int | float) and any(vertex.name == name for vertex in self._other_inputs)
        if isinstance(value, torch.Tensor | np.ndarray) or is_number:
            is_tensor = isinstance(value, torch.Tensor)
            array = array_of(value) if is_tensor else np.asarray(value)
            if array.dtype.kind not in "biuf":
                raise ProtodumpError(f"a sample has {name} as {array.dtype.name}, and a module takes only numbers")
            dtype = self._float if array.dtype.kind == "f" else array.dtype.name
            self.samples[-1][name] = array
            self._types.setdefault(name, ValueType(dtype_of(value) if is_tensor else dtype, (None,) * array.ndim))
            return _Slot(name, is_number)
        return _mapped(value, lambda key, inner: self._slots(inner, f"{name}.{key}"))

    def _without_sample(self) -> tuple[list[Any], dict[str, Any]]:
        """It is given what the other side takes: by name, or else in order."""
        if not self._other_inputs:
            label = self._request.own.model.label
            raise ProtodumpError(f"{label} needs a sample; give one with --inputs, or return it with the module")
        if all(self.takes(vertex.name) for vertex in self._other_inputs):
            return [], {}
        self._types = {vertex.name: self.type_for(vertex.name, vertex) for vertex in self._other_inputs}
        return [_Slot(name) for name in self._types], {}

    def type_for(self, name: str, other: Vertex) -> ValueType:
        """Of an input that no sample has, from the other side's."""
        declared = (other.value.type if other.value else None) or ValueType()
        is_real = dtypes.facts(declared.dtype).kind == "float" or "scale" in dict(declared.traits)
        shape = declared.shape
        is_image = shape and len(shape) == 4 and isinstance(shape[3], int) and shape[3] <= _MOST_CHANNELS
        if shape and is_image and self._request.other.model.format == "tflite":
            shape = (shape[0], shape[3], shape[1], shape[2])
        return ValueType(self._float if is_real else declared.dtype, shape)

    def tensors(self, feed: Feed) -> dict[str, Any]:
        """Copies, since a module may write into its inputs."""
        return {name: tensor_of(array).to(self._device) for name, array in feed.values.items()}

    def call(self, feed: Feed, tensors: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        """Its arguments and keywords. What the sample has no place for goes by its name."""
        left = dict(tensors)

        def filled(_: object, value: Any) -> Any:
            if not isinstance(value, _Slot):
                return _mapped(value, filled)
            tensor = left.pop(value.name)
            return tensor.item() if value.is_number else tensor

        arguments, keywords = filled("", self._calls[feed.sample])
        for at, (name, value) in enumerate(zip(self._parameters, arguments, strict=False)):
            if value is None and name in left:
                arguments[at] = left.pop(name)
        return arguments, keywords | left


def _parameters_of(module: Any) -> list[str]:
    if isinstance(module, torch.jit.ScriptModule):
        return [argument.name for argument in module.forward.schema.arguments[1:]]
    parameters = inspect.signature(module.forward).parameters.values()
    return [each.name for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]


def _children(value: Any) -> list[tuple[Any, Any]]:
    if isinstance(value, Mapping):
        return list(value.items())
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return [(field.name, getattr(value, field.name)) for field in dataclasses.fields(value)]
    if isinstance(value, list | tuple):
        return list(zip(getattr(value, "_fields", range(len(value))), value, strict=True))
    return []


def _mapped(value: Any, change: Any) -> Any:
    """A container of the same sort, with each child as `change(key, child)` gives it."""
    children = {key: change(key, child) for key, child in _children(value)}
    if not children:
        return value
    if isinstance(value, Mapping):
        return children
    if isinstance(value, list | tuple):
        return type(value)(**children) if hasattr(value, "_fields") else type(value)(children.values())
    return dataclasses.replace(value, **children)


def named_results(result: Any) -> dict[str, Any]:
    """In the order in which an exporter lists them."""
    is_named = isinstance(result, Mapping) or dataclasses.is_dataclass(result) or hasattr(result, "_fields")
    return dict(_leaves(result, "" if is_named else "output"))


def _leaves(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, torch.Tensor):
        yield name, value
    elif isinstance(value, int | float):
        yield name, torch.tensor(value)
    elif all(hasattr(layer, "keys") for layer in getattr(value, "layers", None) or [None]):
        # The cache of transformers, by the names that exporters give it.
        for at, layer in enumerate(value.layers):
            yield from _leaves({"key": layer.keys, "value": layer.values}, f"present.{at}")
    else:
        for key, child in _children(value):
            yield from _leaves(child, f"{name}.{key}" if name else str(key))


def array_of(tensor: Any) -> Array:
    """Floats that NumPy lacks come as float32, and complex numbers as pairs."""
    tensor = tensor.detach().cpu().resolve_conj().resolve_neg()
    if tensor.is_quantized:
        tensor = tensor.dequantize()
    elif tensor.is_complex():
        tensor = torch.view_as_real(tensor)
    elif is_beyond_numpy(dtype_of(tensor)):
        tensor = tensor.float()
    array: Array = tensor.numpy()
    return array


def run_value(tensor: Any, file: IO[bytes]) -> RunValue:
    """A copy, since later ops may write into the tensor."""
    value, dtype = value_of(array_of(tensor), file), dtype_of(tensor)
    return dataclasses.replace(value, dtype=dtype) if is_beyond_numpy(dtype) else value


def tensor_of(array: Array) -> Any:
    if is_beyond_numpy(array.dtype.name):
        return torch.from_numpy(array.astype(np.float32)).to(getattr(torch, array.dtype.name))
    return torch.from_numpy(np.array(array, order="C"))
