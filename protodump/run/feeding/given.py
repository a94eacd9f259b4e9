"""The inputs that the user gave, read and checked."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from protodump.base.errors import ProtodumpError
from protodump.base.spelling import suggestion
from protodump.compare.policy.options import GivenSample
from protodump.model import dtypes
from protodump.model.widening import Array
from protodump.run.feeding.ports import Port, moved_channels, tensor_type_of, type_of
from protodump.run.runtimes.runtime import Runtime
from protodump.run.samples import read_sample
from protodump.run.values import is_beyond_numpy


class Sample(NamedTuple):
    values: dict[Port, Any]
    path: str = ""  # of its file


def given_samples(given: tuple[GivenSample, ...], ports: list[Port], old: Runtime, new: Runtime) -> list[Sample]:
    """A module has read them already, since they may hold more than arrays."""
    paths = [source if isinstance(source, str) else "" for source in given]
    for side, runtime in enumerate((old, new)):
        if runtime.samples:
            by_name = {vertex.name: port for port in ports if (vertex := port.both[side])}
            paths += [""] * (len(runtime.samples) - len(paths))
            return [
                Sample({by_name[name]: _in_old_layout(value, by_name[name], side) for name, value in own.items()}, path)
                for own, path in zip(runtime.samples, paths, strict=False)
            ]
    return [
        Sample(_by_port(read_sample(source), ports, path or "inputs"), path)
        for source, path in zip(given, paths, strict=True)
    ]


def _in_old_layout(values: Array, port: Port, side: int) -> Array:
    return values.transpose(np.argsort(port.order)) if side and port.order else values


def _by_port(arrays: Mapping[str, Any] | tuple[Any, ...], ports: list[Port], label: str) -> dict[Port, Any]:
    if isinstance(arrays, tuple):
        names = [port.name for port in ports if not port.has_default]
        if len(arrays) > len(names):
            raise ProtodumpError(f"a sample has {len(arrays)} values, and the models take {len(names)}; name them")
        arrays = dict(zip(names, arrays, strict=False))
    # Where a name was passed on to another input, it means the old one.
    by_name = {each.name: port for side in (1, 0) for port in ports if (each := port.both[side])}
    found = {}
    for name, given in arrays.items():
        if name not in by_name:
            known = suggestion(name, by_name) if by_name else "they have none"
            raise ProtodumpError(f"{label} has {name!r}, which is an input of neither model; {known}")
        port = by_name[name]
        is_tensor = type_of(port.vertices[0]).kind == "tensor"
        found[port] = _fitted(_checked(np.asarray(given), port, label), port) if is_tensor else given
    return found


def _checked(values: Array, port: Port, label: str) -> Array:
    dtype = port.tensor_type.dtype
    if is_beyond_numpy(values.dtype.name):
        values = values.astype(np.float32)
    kinds = "SUO" if dtype == "string" else "biuf"
    fits = values.dtype.kind in kinds
    if fits and dtypes.facts(dtype).struct_code and not port.is_float:
        with np.errstate(invalid="ignore"):
            fits = bool((values.astype(dtype) == values).all())
    if not fits:
        raise ProtodumpError(f"{label} has {port.name} as {values.dtype.name}, with values that {dtype} cannot hold")
    return values


def _fitted(values: Array, port: Port) -> Array:
    """They may be as either model takes them: quantized, or in the new one's layout."""
    for scale in port.scales:
        if values.dtype == scale.dtype:
            values = scale.real(values)
    if port.old and port.order and moved_channels(tensor_type_of(port.old).shape, values.shape):
        return _in_old_layout(values, port, side=1)
    return values
