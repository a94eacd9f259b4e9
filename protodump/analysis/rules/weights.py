"""Whether a model's weights are all there, and are numbers."""

import math
import re
from collections import Counter
from collections.abc import Iterator

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.layers import is_named_number
from protodump.analysis.graph.usage import Purpose, Usage
from protodump.analysis.graph.weight import Weight
from protodump.analysis.rules.findings import Finding, Rule, Unchecked, at_node, at_weight
from protodump.analysis.rules.graphs import op_nodes
from protodump.analysis.summary.missing_data import missing_data, why_missing, why_unknown
from protodump.base.errors import Unreadable
from protodump.base.progress import progress
from protodump.model import dtypes
from protodump.model.graph import Attribute, AttributeKind, Model
from protodump.model.tensor import SMALL_COUNT, Tensor
from protodump.model.text import count_of, small_values

_NOT_FINITE = "is not finite"
_SHARE_OF_A_MASK = 1 / 8
_MOST_STEPS = 6
# What a training loop or an observer starts at infinity, and what a mask is filled with.
_RECORD_WORDS = "best worst lowest highest last loss score metric metrics val value error norm min max inf mask masked"
# Trainers save these beside the weights, in the same format. A GGUF file may hold only a vocabulary.
_NAMED_AS_NO_WEIGHTS = re.compile(
    r"(?i)(?<![a-z])(args|config|hparams|optim|optimizer|random_states|rng|sampler|scaler|scheduler|vocab)(?![a-z])"
)


def absent_weights(side: Analysis, weights: list[Weight]) -> Iterator[Finding | Unchecked]:
    names = {name for name, _ in side.model.tensors()}
    for name, reason in missing_data(side.model).items():
        if name not in names:
            yield Finding(Rule.PRESENT, f"is missing: {reason}", name)
    if _should_have_tensors(side.model) and not any(weight.tensor.count for weight in side.weights):
        yield Finding(Rule.PRESENT, "it holds only empty tensors" if side.weights else "it holds no tensors")
        return
    for weight in weights:
        tensor = weight.tensor
        if why := why_missing(tensor):
            yield at_weight(side, weight, Rule.PRESENT, f"is missing: {why}")
        elif why := why_unknown(tensor):
            yield Unchecked(weight.name, why)
        elif tensor.data is None and tensor.count:
            yield at_weight(side, weight, Rule.PRESENT, "is stored with no data")
        elif side.dialect.is_weight_file and tensor.shape == (0,) and _own_words(weight)[-1:] == ["weight"]:
            # Sharded training leaves these where nobody gathered the shards.
            yield at_weight(side, weight, Rule.PRESENT, "is empty")
        elif _is_ill_sized(weight):
            yield at_weight(side, weight, Rule.PRESENT, "has data that does not fit its shape", str(tensor.type))


def _should_have_tensors(model: Model) -> bool:
    if not model.dialect.is_weight_file or model.unread or model.is_only_folder:
        return False
    # A TorchScript module may be all code.
    has_code = any(key.endswith(".py") for key in model.remainder)
    return not (has_code or (model.source and _NAMED_AS_NO_WEIGHTS.search(model.source.name)))


def _own_words(weight: Weight) -> list[str]:
    """Those of its name's last step. The steps before it name layers, such as `mask_decoder`."""
    steps = [re.findall("[a-z]+", step.lower()) for step in re.split("[./]", weight.name)]
    return next((words for words in reversed(steps) if words), [])


def _is_ill_sized(weight: Weight) -> bool:
    tensor = weight.tensor
    try:
        is_plain = tensor.data is not None and not (tensor.coding or tensor.has_only_digest)
        return is_plain and dtypes.facts(tensor.dtype).width > 0 and not tensor.is_numeric()
    except Unreadable:
        return False


def non_finite_weights(side: Analysis, weights: list[Weight], most_bytes: float) -> Iterator[Finding | Unchecked]:
    """A quantized weight is finite if its scales are, and those are weights too."""
    kinds = ("float", "complex", "opaque")
    reals = [each for each in weights if each.tensor.count and dtypes.facts(each.tensor.real.dtype).kind in kinds]
    progress.begin("Checking weights", sum(each.tensor.nominal_bytes for each in reals))
    for weight in reals:
        if weight.tensor.data is None or why_missing(weight.tensor):
            continue
        most_bytes -= weight.tensor.nominal_bytes
        if most_bytes < 0:
            yield Unchecked(weight.name, "the model is too large to scan here; run `protodump check`")
            continue
        try:
            yield from _non_finite(side, weight)
        except Unreadable as error:
            yield Unchecked(weight.name, str(error))
        progress.advance(weight.tensor.nominal_bytes)


def _non_finite(side: Analysis, weight: Weight) -> Iterator[Finding | Unchecked]:
    tensor = weight.tensor.real
    if not dtypes.facts(tensor.dtype).width:
        if side.dialect.is_weight_file or tensor.dtype.startswith("dtype#"):
            yield Unchecked(weight.name, f"values of the type {tensor.dtype} cannot be decoded")
    elif tensor.is_numeric():
        from protodump.analysis.values.statistics import count_non_finite

        found = count_non_finite(tensor)
        if found and not _is_meant(side, weight, found):
            yield at_weight(side, weight, Rule.FINITE, _NOT_FINITE, _counted(found))


def _is_meant(side: Analysis, weight: Weight, found: Counter[str]) -> bool:
    """A bound, a fill or a mask may be infinite. Nothing that is multiplied or looked up may."""
    from protodump.analysis.values.statistics import statistics

    tensor, usages = weight.tensor.real, _usages(side, weight)
    purposes, figures = {each.purpose for each in usages}, statistics(tensor)
    is_negative = figures.negative_infinities == figures.infinities
    if weight.is_setting:
        # Exporters make a mask as ones times minus infinity.
        may_be_factor = is_negative and not is_named_number(weight)
        return purposes <= {None} or not (found["NaN"] or (Purpose.FACTOR in purposes and not may_be_factor))
    if found["NaN"] or not side.is_parameter(weight) or not purposes <= {None, Purpose.SHIFT}:
        return False
    is_even, words = figures.minimum == figures.maximum, _own_words(weight)
    # A `mask_token` is learned.
    is_called_mask = bool(words) and words[-1].endswith(("mask", "masks"))
    # An attention bias may have been folded into the mask.
    is_dense = len(tensor.shape) > 1 and figures.infinities / tensor.count >= _SHARE_OF_A_MASK
    has_mask_values = is_negative and figures.minimum is not None
    if is_called_mask and (is_even or (has_mask_values and is_dense)):
        return True
    if weight.constant is None:
        if not tensor.shape:
            return _is_record(weight)
        return is_even and has_mask_values and not weight.name.endswith("weight")
    if is_even and purposes <= {None} and all(each.in_axis is None for each in usages):
        return True
    return has_mask_values and (is_even or (is_dense and purposes == {Purpose.SHIFT}))


def _is_record(weight: Weight) -> bool:
    """A checkpoint's scalar may be a best loss so far. One that is learned, such as `logit_scale`, is no record."""
    words = _own_words(weight)
    return "weight" not in words and not set(words).isdisjoint(_RECORD_WORDS.split())


def _usages(side: Analysis, weight: Weight) -> list[Usage]:
    """Those of the nodes that compute with it, past any that only cast, turn or cut it."""
    uses, rank, found = [(user, slot or 0) for user, slot in weight.uses], len(weight.tensor.shape), []
    for _ in range(_MOST_STEPS):
        onward = []
        for user, slot in uses:
            usage = side.ops.usage(user, slot, rank)
            if usage == Usage() and user.node and user.uses and side.ops.passes_on(user, slot):
                onward += user.uses[:SMALL_COUNT]
            else:
                found.append(usage)
        uses = onward[:SMALL_COUNT]
    return found


def non_finite_attributes(side: Analysis) -> Iterator[Finding]:
    """A classical model keeps what it learned in these. A tree may split at infinity."""
    for vertex in op_nodes(side):
        assert vertex.node is not None
        for attribute in vertex.node.attributes:
            # Ops of other domains may take NaN to mean a missing value.
            if _is_nan(attribute) and not vertex.node.domain:
                yield at_node(side, vertex, Rule.FINITE, _NOT_FINITE, f"its {attribute.name} is NaN")
            if attribute.kind == AttributeKind.FLOATS and side.ops.is_learned(vertex, attribute, attribute):
                found = Counter(
                    "NaN" if math.isnan(v) else "Inf" for v in attribute.value or () if not math.isfinite(v)
                )
                if found["NaN"] or (found and side.ops.forest(vertex) is None):
                    yield at_node(side, vertex, Rule.FINITE, _NOT_FINITE, f"{_counted(found)} in {attribute.name}")


def _is_nan(attribute: Attribute) -> bool:
    value = attribute.value
    if isinstance(value, Tensor) and not attribute.is_restated:
        # The value that a tensor is filled with.
        value = small_values(value, 1)
        value = value[0] if isinstance(value, list) and value else value
    return isinstance(value, float) and math.isnan(value)


def _counted(found: Counter[str]) -> str:
    nouns = {"NaN": ("NaN", "NaNs"), "Inf": ("infinity", "infinities")}
    return " and ".join(count_of(found[word], *nouns[word]) for word in nouns if found[word])
