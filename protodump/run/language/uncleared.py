"""The changes that a run which agrees has still not cleared: the text may not reach them, or rounding may hide them."""

import re
from collections.abc import Iterator

from protodump.compare.changes.change import Change
from protodump.compare.changes.difference import Subject
from protodump.compare.changes.not_compared import NotCompared
from protodump.compare.deltas import is_rounding
from protodump.compare.diff import Diff
from protodump.model.categories import Category

# As a GGUF file names them. Each token uses only a few of their rows, or one row makes only one logit.
_USED_IN_PART = re.compile(r"_embd\.|_exps\.|\Aoutput\.")
# These act on the result of a product, before that is compared.
_SCALES_A_PRODUCT = re.compile(r"_scale|softcap|multiplier|logits_scaling|clamp")
_UNREACHED = "it changed by more than rounding, and the text may not reach the part that did"
_HIDDEN = "it changed, and the rounding of the quantized weights may hide its effect"


def uncleared_changes(diff: Diff, is_quantized: bool) -> Iterator[NotCompared]:
    for change in diff.changes:
        if change.subject == Subject.TENSOR and _moved_beyond_rounding(change):
            if any(weight and _USED_IN_PART.search(weight.name) for weight in change.weights):
                yield NotCompared("new", change.name, _UNREACHED, Category.OUTPUTS)
            elif is_quantized:
                yield NotCompared("new", change.name, _HIDDEN, Category.OUTPUTS)
        elif is_quantized and change.category == Category.OTHER and _SCALES_A_PRODUCT.search(f"{change.field}"):
            yield NotCompared("new", f"{change.field}", _HIDDEN, Category.OUTPUTS)


def _moved_beyond_rounding(change: Change) -> bool:
    return change.category == Category.WEIGHTS and change.delta is not None and not is_rounding(change.delta)
