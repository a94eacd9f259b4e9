"""The inputs of each trial: those that the user gave, and made ones for the rest."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from protodump.analysis.graph.flow import Constant, Vertex
from protodump.base import limits
from protodump.base.spelling import suggestion
from protodump.compare.deltas import NumbersMoved
from protodump.compare.diff import Diff
from protodump.model import dtypes
from protodump.model.types import Sizes, ValueType
from protodump.model.widening import Array
from protodump.run.feeding import plans, thresholds, uses
from protodump.run.feeding.filling import Filler
from protodump.run.feeding.given import Sample, given_samples
from protodump.run.feeding.plans import Plan
from protodump.run.feeding.ports import Port, input_ports, tensor_type_of, type_of
from protodump.run.feeding.sizes import GUESSES, Meaning, TiedAxes, is_mask, is_sample_rate
from protodump.run.runtimes.failures import RunFailed
from protodump.run.runtimes.outcomes import Feed
from protodump.run.runtimes.runtime import Runtime
from protodump.run.values import is_beyond_numpy, numpy_dtype, value_of

_IN_A_SEQUENCE, _MOST_NAMED = 2, 6
_NO_SAMPLE = Sample({})


class TrialInputs(NamedTuple):
    old: Feed
    new: Feed
    types: dict[str, ValueType]
    flags: dict[str, bool]  # its single truth values
    plan: Plan
    guess: int  # the set of sizes that it starts from
    sizes: dict[Meaning, int]
    given: list[str]  # the inputs that were not made
    path: str  # of the file that those are from
    left_padding: Array | None  # by row and position

    @property
    def value_count(self) -> int:
        return sum(value_of(value).count for value in self.old.values.values())


class Inputs:
    def __init__(self, diff: Diff, old: Runtime, new: Runtime) -> None:
        self._diff, self._runtimes = diff, (old, new)
        self._all_ports = input_ports(old, new)
        self._samples = given_samples(diff.policy.inputs, self._all_ports, old, new)
        # Real inputs take the place of made ones, but a module's samples are only where its trials start.
        self._like = self._samples[0] if self._samples and (old.is_code or new.is_code) else _NO_SAMPLE
        self._first_axes = self._axes(self._samples[0] if self._samples else _NO_SAMPLE)
        self.notes: list[str] = []  # for the report
        free_names = self._first_axes.free_names
        self.warnings = [
            f"--dim {name} names no dimension of an input of {diff.labels[1]}; "
            + (suggestion(name, free_names) if free_names else "all their sizes are fixed")
            for name, _ in diff.policy.dims
            if name not in self._first_axes.names
        ]

    @property
    def advice(self) -> str:
        """For inputs that a model rejects."""
        if self._samples and len(self._samples[0].values) == len(self._ports(self._samples[0])):
            return "check the samples" if self._like.values else "check --inputs"
        if not self._ports(_NO_SAMPLE):
            return "it has no input to change"
        names = self._first_axes.free_names
        sizes = f"set {', '.join(names[:_MOST_NAMED])} with --dim NAME=N, or " if names else ""
        return f"{sizes}give real inputs with --inputs FILE.npz"

    @property
    def are_turned(self) -> bool:
        return any(port.order for port in self._all_ports)

    @property
    def only_new(self) -> list[str]:
        """The inputs that the new model needs and the old one lacks, and that no sample has."""
        given = {port for sample in self._samples for port in sample.values}
        return [port.name for port in self._ports(_NO_SAMPLE) if not port.old and port not in given]

    def first_trials(self) -> list[list[TrialInputs]]:
        """One for each sample or, without any, an ordinary one. Each has choices, to try in turn."""
        if not self._samples:
            return [self._choices(Plan("ordinary inputs"), _NO_SAMPLE, 0)]
        return [self._choices(Plan(f"sample {at + 1}"), sample, at) for at, sample in enumerate(self._samples)]

    def further_trials(self, first: TrialInputs, takes_large_values: bool) -> list[list[TrialInputs]]:
        if self._samples and not self._like.values:
            return []
        axes, (old, new) = self._axes(_NO_SAMPLE, self._like), self._runtimes
        lengths = thresholds.long_lengths(self._diff, old.lengths_in_code() | new.lengths_in_code())
        wanted = plans.size_plans(axes.sizes(GUESSES[first.guess])[1], axes.free_meanings, lengths)
        if any(is_mask(port) and uses.is_length_for_attention(port) for port in self._all_ports):
            self.notes.append("Padding on the left was not tried: a fused attention assumes padding on the right.")
        else:
            wanted.append([Plan("padding on the left", pads_left=True)])
        wanted += [[Plan("the last ids of a table", has_last_ids=True)], [Plan("a flag as false", flag=False)]]
        if any(map(is_sample_rate, self._all_ports)) and not self._like.values:
            halved = {Meaning.SAMPLES: first.sizes[Meaning.SAMPLES] // 2}
            wanted.append([Plan("a sample rate of 8,000", sizes, sample_rate=8000) for sizes in (halved, {})])
        if takes_large_values:
            wanted.append([Plan("large values", factor=plans.LARGE)])
        usual = self.varied(first, Plan("other values"))
        trials = [[usual]] if usual and self._like.values else []
        for choices in wanted:
            made = [inputs for plan in choices if (inputs := self.varied(first, plan))]
            # A plan that has nothing to act on, such as padding where there is no mask, changes nothing.
            if made := [inputs for inputs in made if not (usual and _are_equal(inputs, usual))]:
                trials.append(made)
        return trials

    def extreme_trials(self, first: TrialInputs) -> list[list[TrialInputs]]:
        """With values past the constants that large ones do not reach."""
        if self._samples and not self._like.values:
            return []
        bounds = thresholds.value_thresholds(self._diff.pairing.old, self._diff.pairing.new)
        factors = [4 * bound for bound in bounds if plans.LARGE < 4 * bound < 1e9][-2:]
        made = [self.varied(first, Plan(f"values of about {factor:,.0f}", factor=factor)) for factor in factors]
        return [[inputs] for inputs in made if inputs]

    def varied(self, first: TrialInputs, plan: Plan) -> TrialInputs | None:
        """None if it would be too large."""
        return self._made(replace(plan, draw=1 if self._like.values else 0), _NO_SAMPLE, 0, first.guess, self._like)

    def _ports(self, sample: Sample) -> list[Port]:
        """Those that are fed. A module's defaults stand for what its sample lacks, unless the other side needs it."""
        code = [side for side, runtime in enumerate(self._runtimes) if runtime.samples]

        def is_optional(port: Port) -> bool:
            return port.has_default or all(side in code for side, vertex in enumerate(port.both) if vertex)

        return [port for port in self._all_ports if port in sample.values or not is_optional(port)]

    def _axes(self, sample: Sample, like: Sample = _NO_SAMPLE) -> TiedAxes:
        ports = self._ports(like if like.values else sample)
        return TiedAxes(ports, _shapes(sample), dict(self._diff.policy.dims), _shapes(like))

    def _choices(self, plan: Plan, sample: Sample, number: int) -> list[TrialInputs]:
        found: list[TrialInputs] = []
        for guess in range(len(GUESSES)):
            inputs = self._made(plan, sample, number, guess, _NO_SAMPLE)
            if inputs is None and not found:
                raise RunFailed(f"the inputs would take over {limits.MAX_INPUT_BYTES // limits.GIB} GiB; {self.advice}")
            if inputs and not any(_are_equal(inputs, earlier) for earlier in found):
                found.append(inputs)
        return found

    def _made(self, plan: Plan, sample: Sample, number: int, guess: int, like: Sample) -> TrialInputs | None:
        shapes, sizes = self._axes(sample, like).sizes(GUESSES[guess], plan.sizes)
        if 4 * sum(math.prod(shapes[port]) for port in shapes if port not in sample.values) > limits.MAX_INPUT_BYTES:
            return None
        rows = {port: self._table_rows(port) for port in shapes}
        seed = self._diff.policy.seed
        filler = Filler(shapes, sizes, plan, _changed_rows(self._diff), rows, seed, guess)
        values = {}
        for port in shapes:
            values[port] = sample.values[port] if port in sample.values else _value(port, filler, like.values.get(port))
        given = [port.name for port in sample.values]
        padding = _left_padding(values) if plan.pads_left or sample.values else None
        inputs = TrialInputs(
            Feed({}, number), Feed({}, number), {}, {}, plan, guess, sizes, given, sample.path, padding
        )
        for port, value in values.items():
            _add(inputs, port, value)
        return inputs

    def _table_rows(self, port: Port) -> int | None:
        known = (runtime.table_rows(own.name) for runtime, own in zip(self._runtimes, port.both, strict=True) if own)
        return next(filter(None, known), None)


def _shapes(sample: Sample) -> dict[Port, Sizes]:
    return {port: value.shape for port, value in sample.values.items() if isinstance(value, np.ndarray)}


def _are_equal(one: TrialInputs, other: TrialInputs) -> bool:
    if one.types != other.types:
        return False
    for feed, other_feed in ((one.old, other.old), (one.new, other.new)):
        for name, value in feed.values.items():
            if not np.array_equal(value_of(value).whole(), value_of(other_feed.values[name]).whole()):
                return False
    return True


def _value(port: Port, filler: Filler, like: Array | None) -> Any:
    declared = type_of(port.vertices[0])
    if declared.kind == "map":
        return filler.mapping(port, declared.dtype)
    if declared.kind == "sequence" and port.tensor_type.kind == "tensor":
        return [filler.values(port) for _ in range(_IN_A_SEQUENCE)]
    if declared.kind != "tensor":
        raise RunFailed(f"no value can be made for {port.name}, of type {declared}")
    return filler.values(port) if like is None else filler.values_like(port, like)


def _left_padding(values: dict[Port, Any]) -> Array | None:
    for port, mask in values.items():
        if is_mask(port) and isinstance(mask, np.ndarray) and mask.ndim == 2 and "pad" not in port.words:
            padding: Array = np.cumsum(mask != 0, axis=1) == 0
            if padding.any() and not padding[:, -1].any():
                return padding
    return None


def _add(inputs: TrialInputs, port: Port, value: Any) -> None:
    # Both get what the narrower can hold, so that no difference comes with the input.
    for scale in sorted(port.scales):
        value = scale.real(scale.stored(value))
    for vertex in sorted(port.vertices, key=lambda each: -dtypes.facts(tensor_type_of(each).dtype).bits):
        value = _cast(value, vertex, port)
    ranks = [len(shape) for each in port.vertices if (shape := tensor_type_of(each).shape) is not None]
    is_array = isinstance(value, np.ndarray)
    for feed, taker in zip((inputs.old, inputs.new), port.both, strict=True):
        if taker:
            own = _cast(value, taker, port)
            if port.order and taker is port.new and own.ndim == len(port.order):
                own = np.ascontiguousarray(own.transpose(port.order))
            feed.values[taker.name] = _reshaped(own, taker) if is_array and value.ndim in ranks else own
    if is_array and value.dtype == bool and value.size == 1:
        inputs.flags[port.name] = bool(value.item())
    inputs.types[port.name] = value_of((inputs.old if port.old else inputs.new).values[port.name]).type


def _cast(value: Any, vertex: Vertex, port: Port) -> Any:
    if not isinstance(value, np.ndarray):
        return [_cast(each, vertex, port) for each in value] if isinstance(value, list) else value
    dtype = tensor_type_of(vertex).dtype or value.dtype.name
    if port.scales and dtypes.facts(dtype).kind == "int":
        dtype = "float32"
    if dtype != "string" and not dtypes.facts(dtype).struct_code and not is_beyond_numpy(dtype):
        raise RunFailed(f"{vertex.name} is of {dtype}, which cannot be fed")
    if (dtype == "string") != (value.dtype.kind in "OSU"):
        raise RunFailed(f"no value of {vertex.name} suits both models, since only one takes text")
    with np.errstate(over="ignore"):
        return value.astype(str).astype(object) if dtype == "string" else value.astype(numpy_dtype(dtype))


def _reshaped(value: Array, vertex: Vertex) -> Array:
    """For an input that has gained or lost an axis."""
    declared = tensor_type_of(vertex).shape
    if declared is None or len(declared) == value.ndim:
        return value
    shape = [dim if isinstance(dim, int) and dim >= 0 else -1 for dim in declared]
    fixed = math.prod(size for size in shape if size != -1)
    fits = value.size == fixed or (shape.count(-1) == 1 and fixed and not value.size % fixed)
    return value.reshape(shape) if fits and shape.count(-1) < 2 else value


def _changed_rows(diff: Diff) -> dict[Constant | None, int]:
    found: dict[Constant | None, int] = {}
    for change in diff.changes:
        if isinstance(change.delta, NumbersMoved) and change.delta.max_at:
            found |= {each.constant: change.delta.max_at[0] for each in change.weights if each and each.constant}
    return found
