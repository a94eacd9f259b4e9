"""The policy. Each field is declared here once, and is thereby a flag, a key of the policy file and a keyword."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any

from protodump.compare.changes.change import Change, Edit
from protodump.compare.changes.difference import Difference, Kind, Subject
from protodump.compare.changes.not_compared import Lost, Needed, NotCompared, Unpaired
from protodump.compare.policy.names import attribute_names, layer_names, node_names, property_names, tensor_names
from protodump.compare.policy.options import (
    BREAKING,
    EVERYTHING,
    OUTPUTS_IF_RUN,
    ROUNDING,
    GivenSample,
    Option,
    Quantity,
    parse_amount,
    parse_bounds,
    parse_bytes,
    parse_categories,
    parse_count,
    parse_fail_on,
    parse_frozen,
    parse_ops,
    parse_path,
    parse_patterns,
    parse_samples,
    parse_seconds,
    parse_sizes,
    parse_switch,
    parse_whole,
)
from protodump.compare.policy.patterns import last_match
from protodump.compare.weights.pairing import Pairing
from protodump.compare.weights.tolerance import Allowance, Tolerance
from protodump.model.categories import COSMETIC, Category

_FAIL_ON = Option("--fail-on", "LIST", f"What fails: {', '.join(Category)}; or breaking, all, none.", parse_fail_on)
_IGNORE = Option("--ignore", "LIST", "Categories to leave out of the report and the work.", parse_categories)

_RUN = Option("--run", "", "Run both models, and find what makes their outputs differ.", parse_switch, bool)
_INPUTS = Option(
    "--inputs", "FILE.npz", "Inputs to run them on, in place of generated ones; repeatable.", parse_samples
)
_DIMS = Option("--dim", "NAME=N", "The size of a named dimension of the generated inputs.", parse_sizes)
_SEED = Option("--seed", "N", "For the generated inputs, and for random ops. The default is 0.", parse_whole, int)
_TEXT = Option("--text", "FILE", "The text to feed language models, in place of the built-in one.", parse_path, str)
_TIMEOUT = Option("--run-timeout", "SECONDS", "How long one run may take.", parse_seconds, int)

_MAX_ERROR = Option(
    "--max-error", "[PATTERN=]X", "How far each weight may move as a whole: 0.02, 2%, or rounding.", parse_bounds, dict
)
_ADAPTER = Option("--adapter", "DIR", "A PEFT LoRA adapter to apply to OLD: was it merged right?", parse_path, str)
_FROZEN = Option("--frozen", "PATTERN", "Tensors that must not change, whatever else is allowed.", parse_frozen)
_CHECK = Option("--check", "", "Also check a changed model by the rules of `protodump check`.", parse_switch, bool)
_MAX_SIZE = Option(
    "--max-size", "SIZE", "The most that a model and its side files may take, such as 50MB.", parse_bytes, Quantity
)
_MAX_PARAMETERS = Option(
    "--max-parameters", "N", "The most parameters that a model may have, such as 30M.", parse_count, Quantity
)
_MAX_OPSET = Option("--max-opset", "N", "The newest ONNX opset that a model may use.", parse_whole, int)
_ALLOW_OPS = Option("--allow-ops", "LIST", "The only ops that a model may use.", parse_ops)
_DENY_OPS = Option("--deny-ops", "LIST", "Ops that a model may not use.", parse_ops)

CHECK_OPTIONS = ("max_size", "max_parameters", "max_opset", "allow_ops", "deny_ops")
_ROUNDED = ("*", ROUNDING)
RUN_TOLERANCE = 1e-5
RUN_OPTIONS = ("inputs", "text", "dims", "seed", "run_tolerance", "run_timeout")


def _amount(flag: str, text: str) -> Option:
    return Option(flag, "X", text, parse_amount, float)


def _patterns(flag: str, text: str) -> Option:
    return Option(flag, "PATTERN", text, parse_patterns)


@dataclass(frozen=True)
class Policy:
    fail_on: Annotated[frozenset[str], _FAIL_ON] = EVERYTHING - COSMETIC
    ignore: Annotated[frozenset[str], _IGNORE] = frozenset()
    atol: Annotated[float | None, _amount("--atol", "How far each value of a weight may move.")] = None
    rtol: Annotated[float | None, _amount("--rtol", "The same, relative to the old value.")] = None
    max_error: Annotated[tuple[tuple[str, float | str], ...], _MAX_ERROR] = ()
    frozen: Annotated[tuple[str, ...], _FROZEN] = ()
    adapter: Annotated[str | None, _ADAPTER] = None
    ignore_nodes: Annotated[tuple[str, ...], _patterns("--ignore-node", "Ignore nodes by name.")] = ()
    ignore_tensors: Annotated[tuple[str, ...], _patterns("--ignore-tensor", "Ignore tensors by name.")] = ()
    ignore_attributes: Annotated[
        tuple[str, ...], _patterns("--ignore-attribute", "Ignore attributes, as NAME or OP.NAME.")
    ] = ()
    ignore_properties: Annotated[
        tuple[str, ...], _patterns("--ignore-property", "Ignore metadata properties, by key.")
    ] = ()
    check: Annotated[bool, _CHECK] = False
    max_size: Annotated[int | None, _MAX_SIZE] = None
    max_parameters: Annotated[int | None, _MAX_PARAMETERS] = None
    max_opset: Annotated[int | None, _MAX_OPSET] = None
    allow_ops: Annotated[tuple[str, ...] | None, _ALLOW_OPS] = None
    deny_ops: Annotated[tuple[str, ...], _DENY_OPS] = ()
    run: Annotated[bool, _RUN] = False
    inputs: Annotated[tuple[GivenSample, ...], _INPUTS] = ()
    text: Annotated[str | None, _TEXT] = None
    dims: Annotated[tuple[tuple[str, int], ...], _DIMS] = ()
    seed: Annotated[int, _SEED] = 0
    run_tolerance: Annotated[
        float | None, _amount("--run-tolerance", "The relative error that an output may have: 1e-5, for float32.")
    ] = None
    max_kl: Annotated[
        float | None, _amount("--max-kl", "Run language models, and fail if their mean KL divergence is larger.")
    ] = None
    run_timeout: Annotated[int | None, _TIMEOUT] = None

    def __post_init__(self) -> None:
        if self.max_kl is not None:
            object.__setattr__(self, "run", True)
            object.__setattr__(self, "ignore", self.ignore - {Category.OUTPUTS})
        if OUTPUTS_IF_RUN in self.fail_on:
            outputs = {Category.OUTPUTS} if self.run else set()
            object.__setattr__(self, "fail_on", self.fail_on - {OUTPUTS_IF_RUN} | outputs)
        # No two tools round a merge alike. Later bounds win over this one.
        if self.adapter and Category.WEIGHTS in self.fail_on - self.ignore and _ROUNDED not in self.max_error:
            object.__setattr__(self, "max_error", (_ROUNDED, *self.max_error))

    @property
    def runs(self) -> bool:
        return (self.run or Category.OUTPUTS in self.fail_on) and Category.OUTPUTS not in self.ignore

    @property
    def has_patterns(self) -> bool:
        return bool(self.ignore_nodes or self.ignore_tensors or self.ignore_attributes or self.ignore_properties)

    @property
    def can_fail(self) -> bool:
        return bool(self.fail_on - self.ignore) or self.has_bounds or self.check or self.max_kl is not None

    @property
    def has_bounds(self) -> bool:
        return bool(self.frozen or self.max_error)

    @property
    def tolerance(self) -> Tolerance:
        return None if self.atol is None and self.rtol is None else Allowance(self.atol or 0.0, self.rtol or 0.0)

    def fails(self, change: Difference) -> bool:
        is_breaking = bool(change.breaking) and BREAKING in self.fail_on
        return change.category in self.fail_on or is_breaking or change.broken_bound is not None

    def is_stopped_by(self, part: NotCompared) -> bool:
        if isinstance(part, Needed) or (isinstance(part, Unpaired) and self.has_bounds):
            return True
        return part.category in self.fail_on or (isinstance(part, Lost) and self.can_fail)

    def skips_node(self, names: list[str]) -> bool:
        return bool(last_match(names, self.ignore_nodes))

    def skips_tensor(self, names: list[str], users: list[list[str]]) -> bool:
        """By its own names or, if no pattern has those, when every node that uses it is skipped."""
        by_name = last_match(names, self.ignore_tensors)
        return bool(users) and all(map(self.skips_node, users)) if by_name is None else by_name

    def skips(self, pairing: Pairing, change: Change) -> bool:
        """Whether a pattern drops the change. No pattern reaches the interface."""
        if not self.has_patterns:
            return False
        if change.category in (Category.TOKENIZER, Category.OTHER, Category.METADATA) and last_match(
            property_names(f"{change.field or ''}", pairing.old.dialect), self.ignore_properties
        ):
            return True
        if change.subject == Subject.TENSOR:
            return self.skips_tensor(*tensor_names(pairing, change.weights, change.sites))
        if change.subject not in (Subject.NODE, Subject.VALUE):
            return False
        is_attribute = (change.subject, change.kind) == (
            Subject.NODE,
            Kind.CHANGED,
        ) and change.category != Category.STRUCTURE
        by_attribute = (
            last_match(attribute_names(change.thing["op"], f"{change.field}"), self.ignore_attributes)
            if is_attribute
            else None
        )
        layers = [name for path in change.place.paths for name in layer_names(path)]
        return self.skips_node(node_names(pairing, change.sites) + layers) if by_attribute is None else by_attribute

    def without_skipped(self, pairing: Pairing, edits: list[Edit]) -> list[Edit]:
        if not self.has_patterns:
            return edits
        kept = []
        for edit in edits:
            changes = [change for change in edit.changes if not self.skips(pairing, change)]
            effects = [effect for effect in edit.effects if not self.skips(pairing, effect)]
            shown = replace(edit, changes=changes, effects=effects)
            if not edit.is_rewrite or shown.ops(Kind.ADDED) or shown.ops(Kind.REMOVED):
                # What only follows from an ignored node or attribute is ignored with it.
                if shown.changes:
                    kept.append(shown)
            else:
                kept += [Edit([change]) for change in shown.changes if change.subject == Subject.TENSOR]
        return kept

    def without_ignored(self, edits: list[Edit]) -> list[Edit]:
        kept = []
        for edit in edits:
            changes, effects = (
                [c for c in each if c.category not in self.ignore] for each in (edit.changes, edit.effects)
            )
            kept += [replace(edit, changes=changes, effects=effects)] if changes else [Edit([each]) for each in effects]
        return kept


# By the name of the field, which is also the keyword in Python.
OPTIONS: dict[str, Option] = {name: hint.__metadata__[0] for name, hint in Policy.__annotations__.items()}
Settings = dict[str, Any]  # parsed values, by the same names


def key_of(name: str) -> str:
    """What the policy file calls an option."""
    return name.replace("_", "-")


def idle_options(given: Settings, runs: bool) -> list[str]:
    """Warnings of those that only a run would use, and of a bound that even a weight of zeros would pass."""
    idle = [f"{OPTIONS[name].flag} does nothing without --run" for name in RUN_OPTIONS if name in given and not runs]
    wide = [most for _, most in given.get("max_error", ()) if most != ROUNDING and most >= 1]
    return idle + [f"max-error {most:g} means {100 * most:g}%; for a percentage, write {most:g}%" for most in wide]


def parse_settings(given: Mapping[str, Any]) -> Settings:
    """An option that is None is not given."""
    settings = {name: OPTIONS[name].parse(value, key_of(name)) for name, value in given.items() if value is not None}
    return settings if settings.keys().isdisjoint(CHECK_OPTIONS) else {"check": True} | settings
