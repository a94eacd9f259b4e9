"""The inputs for both models: those that the user gave, and made ones for the rest."""

import math
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from protodump.analysis.graph.flow import Constant, Vertex
from protodump.base import limits
from protodump.base.errors import ProtodumpError
from protodump.base.spelling import suggestion
from protodump.compare.deltas import NumbersMoved
from protodump.compare.diff import Diff
from protodump.model import dtypes
from protodump.model.types import ValueType
from protodump.model.widening import Array
from protodump.run.filling import Filler
from protodump.run.ports import Port, input_ports, tensor_type_of, type_of
from protodump.run.runtime import RunFailed
from protodump.run.sizes import GUESSES, TiedAxes
from protodump.run.values import value_of
from protodump.sources.files import describe_os_error

_IN_A_SEQUENCE, _MOST_NAMED = 2, 6


class Attempt(NamedTuple):
    old: dict[str, Any]
    new: dict[str, Any]
    types: dict[str, ValueType]
    flags: dict[str, bool]  # its single truth values


class Inputs:
    def __init__(self, diff: Diff) -> None:
        policy, ports = diff.policy, input_ports(diff.pairing)
        self._given = _by_port(
            _arrays(policy.inputs), ports, policy.inputs if isinstance(policy.inputs, str) else "inputs"
        )
        self._ports = [each for each in ports if each in self._given or not each.has_default]
        shapes = {port: each.shape for port, each in self._given.items() if isinstance(each, np.ndarray)}
        self._axes = TiedAxes(self._ports, shapes, dict(policy.dims))
        self._diff = diff
        self.given = [port.name for port in self._given]
        names = self._axes.names
        self.warnings = [
            f"--dim {name} names no dimension of an input of {diff.labels[1]}; "
            + (suggestion(name, self._axes.free_names) if self._axes.free_names else "all their sizes are fixed")
            for name, _ in policy.dims
            if name not in names
        ]

    @property
    def advice(self) -> str:
        """For inputs that a model rejects."""
        if len(self._given) == len(self._ports):
            return "check --inputs" if self._ports else "it has no input to change"
        names = self._axes.free_names
        sizes = f"set {', '.join(names[:_MOST_NAMED])} with --dim NAME=N, or " if names else ""
        return f"{sizes}give real inputs with --inputs FILE.npz"

    def attempts(self, flag: bool = True) -> list[Attempt]:
        found: dict[object, Attempt] = {}
        rows = _changed_rows(self._diff)
        for number, guess in enumerate(GUESSES):
            shapes, sizes = self._axes.sizes(guess)
            made = [port for port in self._ports if port not in self._given]
            if 4 * sum(math.prod(shapes[port]) for port in made) > limits.MAX_INPUT_BYTES:
                if not found:
                    raise RunFailed(
                        f"the inputs would take over {limits.MAX_INPUT_BYTES // limits.GIB} GiB; {self.advice}"
                    )
            # With the same shapes again, only integers can come out otherwise.
            elif (key := (*shapes.values(), all(each.is_float for each in made) or number)) not in found:
                filler = Filler(shapes, sizes, rows, self._diff.policy.seed, number, flag)
                found[key] = _attempt({port: self._value(port, filler) for port in self._ports})
        return list(found.values())

    def _value(self, port: Port, filler: Filler) -> Any:
        if port in self._given:
            return self._given[port]
        declared = type_of(port.vertices[0])
        if declared.kind == "map":
            return filler.mapping(port, declared.dtype)
        if declared.kind == "sequence" and port.tensor_type.kind == "tensor":
            return [filler.values(port) for _ in range(_IN_A_SEQUENCE)]
        if declared.kind != "tensor":
            raise RunFailed(f"no value can be made for {port.name}, of type {declared}")
        return filler.values(port)


def _attempt(values: dict[Port, Any]) -> Attempt:
    attempt = Attempt({}, {}, {}, {})
    for port, value in values.items():
        # Both get what the narrower can hold, so that no difference comes with the input.
        for vertex in sorted(port.vertices, key=lambda each: -dtypes.facts(tensor_type_of(each).dtype).bits):
            value = _cast(value, vertex)
        ranks = [len(shape) for each in port.vertices if (shape := tensor_type_of(each).shape) is not None]
        is_array = isinstance(value, np.ndarray)
        for feeds, own_input in zip((attempt.old, attempt.new), port.both, strict=True):
            if own_input:
                own = _cast(value, own_input)
                feeds[own_input.name] = _reshaped(own, own_input) if is_array and value.ndim in ranks else own
        if is_array and value.dtype == bool and value.size == 1:
            attempt.flags[port.name] = bool(value.item())
        attempt.types[port.name] = value_of((attempt.old if port.old else attempt.new)[port.name]).type
    return attempt


def _cast(value: Any, vertex: Vertex) -> Any:
    if not isinstance(value, np.ndarray):
        return [_cast(each, vertex) for each in value] if isinstance(value, list) else value
    dtype = tensor_type_of(vertex).dtype or value.dtype.name
    if dtype != "string" and not dtypes.facts(dtype).struct_code:
        raise RunFailed(f"{vertex.name} is of {dtype}, which cannot be fed")
    if (dtype == "string") != (value.dtype.kind in "OSU"):
        raise RunFailed(f"no value of {vertex.name} suits both models, since only one takes text")
    with np.errstate(over="ignore"):
        return value.astype(str).astype(object) if dtype == "string" else value.astype(dtype)


def _reshaped(value: Array, vertex: Vertex) -> Array:
    """For an input that has gained or lost an axis."""
    declared = tensor_type_of(vertex).shape
    if declared is None or len(declared) == value.ndim:
        return value
    shape = [dim if isinstance(dim, int) and dim >= 0 else -1 for dim in declared]
    fixed = math.prod(size for size in shape if size != -1)
    fits = value.size == fixed or (shape.count(-1) == 1 and fixed and not value.size % fixed)
    return value.reshape(shape) if fits and shape.count(-1) < 2 else value


def _arrays(given: str | Mapping[str, Any] | None) -> Mapping[str, Any]:
    if not isinstance(given, str):
        return given or {}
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


def _by_port(arrays: Mapping[str, Any], ports: list[Port], label: str) -> dict[Port, Any]:
    # Where a name was passed on to another input, it means the old one.
    by_name = {each.name: port for side in (1, 0) for port in ports if (each := port.both[side])}
    found = {}
    for name, given in arrays.items():
        if name not in by_name:
            known = suggestion(name, by_name) if by_name else "they have none"
            raise ProtodumpError(f"{label} has {name!r}, which is an input of neither model; {known}")
        port = by_name[name]
        is_tensor = type_of(port.vertices[0]).kind == "tensor"
        found[port] = _checked(np.asarray(given), port, label) if is_tensor else given
    return found


def _checked(values: Array, port: Port, label: str) -> Array:
    dtype = port.tensor_type.dtype
    kinds = "SUO" if dtype == "string" else "biuf"
    fits = values.dtype.kind in kinds
    if fits and dtypes.facts(dtype).struct_code and not port.is_float:
        with np.errstate(invalid="ignore"):
            fits = bool((values.astype(dtype) == values).all())
    if not fits:
        raise ProtodumpError(f"{label} has {port.name} as {values.dtype.name}, with values that {dtype} cannot hold")
    return values


def _changed_rows(diff: Diff) -> dict[Constant | None, int]:
    found: dict[Constant | None, int] = {}
    for change in diff.changes:
        if isinstance(change.delta, NumbersMoved) and change.delta.max_at:
            found |= {each.constant: change.delta.max_at[0] for each in change.weights if each and each.constant}
    return found
