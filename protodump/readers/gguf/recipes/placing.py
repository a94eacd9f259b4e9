"""Give each weight of a source its place in a GGUF file, as a recipe says. Importing this module imports NumPy."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from protodump.analysis.graph.step import JOINED, MOVED, TRANSPOSED, Step
from protodump.analysis.graph.weight import Weight
from protodump.analysis.values.derived_views import Cast
from protodump.analysis.values.views import Values, boxes_for, whole_box
from protodump.analysis.weights.form import Form
from protodump.analysis.weights.prescription import Counterparts, Misfit, Prescription, Slip, SourceWeight
from protodump.base.errors import Unreadable
from protodump.model.types import Sizes
from protodump.readers.gguf.recipes import names, treatments
from protodump.readers.gguf.recipes.names import TargetName
from protodump.readers.gguf.recipes.table import JOINS, RECIPES, Output, Rule
from protodump.readers.gguf.recipes.treatments import Settings, Treatment

EMBEDDINGS, _OUTPUT = TargetName("token_embd"), TargetName("output")
_TABLES = ("token_embd", "position_embd", "token_types")  # they have a row for each entry in every format
_STACKED = Step(JOINED.kind, "stacked")
_TIED = Step(MOVED.kind, "copied to the output")
_PADDED = Step(MOVED.kind, "padded with zeros")
_TRIMMED = Step(MOVED.kind, "without the rows that no token has")


class _Piece(NamedTuple):
    """A source's weight, on its way to one tensor of the file."""

    source: SourceWeight
    rule: Rule
    expert: int | None = None
    step: Step | None = None  # where no treatment says more


class Placing:
    def __init__(
        self, found: Prescription, architecture: str, settings: Settings, weights: Sequence[Weight], tokens: int | None
    ) -> None:
        """`weights` are the file's. `tokens` is how many rows of the embeddings are in use, if that is known."""
        self._architecture, self._recipe = architecture, RECIPES[architecture]
        self._settings, self._tokens = settings, tokens
        self._tensors = {weight.name: weight for weight in weights}
        self._pieces: dict[TargetName, list[_Piece]] = {}
        self._filled_in: set[_Piece] = set()
        self.found = found
        self.without_rule: list[SourceWeight] = []

    def place(self, sources: Sequence[SourceWeight]) -> None:
        self._name_targets(sources)
        self._tie()
        self._excuse_pooler()
        for target, pieces in self._pieces.items():
            if str(target) in self._tensors:
                self._fill(self._tensors[str(target)], [pieces])
        for whole, parts in self._joins():
            self._fill(whole, parts)
        # A weight that is split has its place only if every part has.
        wanted = set(itertools.chain.from_iterable(self._pieces.values()))
        self.found.placed -= {piece.source.weight for piece in wanted - self._filled_in}

    def _name_targets(self, sources: Sequence[SourceWeight]) -> None:
        layers, predictors = self._settings.get("block_count"), self._settings.get("nextn_predict_layers", 0)
        own_layers = layers - predictors if isinstance(layers, int) and isinstance(predictors, int) else 0
        for source in sources:
            name = names.source_name(source.name, own_layers)
            if name.is_of_predictor and not predictors:
                self.found.excused[source.weight] = "a layer for multi-token prediction, which the file leaves out"
            elif name.stem in self._recipe.rules:
                for rule in self._recipe.rules[name.stem]:
                    read = source._replace(leaving_axis=None) if rule.target in _TABLES else source
                    piece = _Piece(read, _suited(rule, name.suffix, source), name.expert)
                    self._pieces.setdefault(names.target_name(rule.target, name), []).append(piece)
            elif reason := names.why_dropped(source.name):
                self.found.excused[source.weight] = reason
            else:
                self.without_rule.append(source)

    def _tie(self) -> None:
        """Either side may keep one matrix for both the embeddings and the output."""
        embeddings, output = self._pieces.get(EMBEDDINGS), self._pieces.get(_OUTPUT)
        is_stored = str(_OUTPUT) in self._tensors
        if output and not embeddings:
            self._pieces[EMBEDDINGS] = output if is_stored else self._pieces.pop(_OUTPUT)
        elif embeddings and not output and is_stored and self._recipe.output is not Output.NEVER:
            self._pieces[_OUTPUT] = [piece._replace(step=_TIED) for piece in embeddings]
        elif embeddings and output and not is_stored and _are_equal(embeddings[0].source, output[0].source):
            self.found.excused[output[0].source.weight] = "a tied copy of the embeddings"

    def _excuse_pooler(self) -> None:
        """BERT's pooler only feeds a classifier."""
        if TargetName("cls.output") in self._pieces:
            return
        for target in (TargetName("cls"), TargetName("cls", ".bias")):
            if str(target) not in self._tensors:
                for piece in self._pieces.get(target, ()):
                    self.found.excused[piece.source.weight] = "a pooler, and the file has no such output"

    def _joins(self) -> Iterator[tuple[Weight, list[list[_Piece]]]]:
        for target, (joined, stems) in itertools.product(self._pieces, JOINS.items()):
            if target.stem == stems[0] and (whole := self._tensors.get(str(target._replace(stem=joined)))):
                parts = [self._pieces.get(target._replace(stem=stem), []) for stem in stems]
                if all(parts):
                    yield whole, parts

    def _fill(self, tensor: Weight, parts: list[list[_Piece]]) -> None:
        """The parts lie in it one after another. Each is one weight, or a stack of experts."""
        pieces = [piece for part in parts for piece in part]
        weights = [tensor, *(piece.source.weight for piece in pieces)]
        self.found.placed.update(weights)
        self._filled_in.update(pieces)
        if reasons := {weight: reason for weight in weights if (reason := _why_no_numbers(weight))}:
            if len(pieces) == 1 and not pieces[0].rule.treatments and tensor.tensor.type == weights[1].tensor.type:
                self.found.as_stored.append((weights[1], tensor))
            else:
                self.found.unseen |= reasons
            return
        try:
            treated = [[self._treated(piece.source, piece.rule.treatments) for piece in part] for part in parts]
        except ValueError as error:
            self.found.unseen[tensor] = f"the recipe cannot be followed: {error}"
            return
        shapes = [_stacked_shape(part, values) for part, values in zip(parts, treated, strict=True)]
        shape = _joined_shape(shapes)
        if shape and _significant(shape) == _significant(tensor.real_shape):
            self._pair(tensor, tensor.real_values().reshaped(shape), parts, treated)
        elif not (len(pieces) == 1 and self._pair_resized(tensor, pieces[0], treated[0][0])):
            self.found.misfits.append(Misfit(weights[1], tensor, shape or treated[0][0].shape))

    def _pair(self, tensor: Weight, whole: Values, parts: list[list[_Piece]], treated: list[list[Values]]) -> None:
        axis, start = _row_axis(whole.shape), 0
        for part, part_values in zip(parts, treated, strict=True):
            box = whole_box(whole.shape)
            box[axis] = range(start, start + part_values[0].shape[_row_axis(part_values[0].shape)])
            start = box[axis].stop
            for piece, values in zip(part, part_values, strict=True):
                if piece.expert is None:
                    self._add(piece, values, tensor, whole.cropped(box), JOINED if len(parts) > 1 else piece.step)
                else:
                    stretch = whole.cropped([range(piece.expert, piece.expert + 1), *box[1:]])
                    self._add(piece, values, tensor, stretch.reshaped(values.shape), _STACKED)

    def _pair_resized(self, tensor: Weight, piece: _Piece, values: Values) -> bool:
        """Whether the two differ in size only by rows that no token has."""
        stored = tensor.real_values()
        if tensor.name not in (str(EMBEDDINGS), str(_OUTPUT)) or len(values.shape) != 2:
            return False
        if stored.shape[1:] != values.shape[1:]:
            return False
        rows, stored_rows, columns = values.shape[0], stored.shape[0], range(values.shape[1])
        if stored_rows > rows and _is_zero(stored.cropped([range(rows, stored_rows), columns])):
            self._add(piece, values, tensor, stored.cropped([range(rows), columns]), _PADDED)
            return True
        if self._recipe.drops_spare_rows and self._tokens is not None and self._tokens <= stored_rows < rows:
            self._add(piece, values.cropped([range(stored_rows), columns]), tensor, stored, _TRIMMED)
            return True
        return False

    def _add(self, piece: _Piece, values: Values, tensor: Weight, stored: Values, step: Step | None) -> None:
        steps = [treatment.step for treatment in piece.rule.treatments if treatment.step]
        if piece.source.leaving_axis == 1:
            steps.insert(0, TRANSPOSED)
        source = Form(values=values, weights=(piece.source.weight,), step=steps[-1] if steps else step)
        if values.is_computed and values.dtype == "float16" and _fits_half_precision(stored):
            # The converter does its arithmetic on such a source in float16.
            stored = Cast(stored, "float16")
        converted = Form(values=stored, weights=(tensor,))
        self.found.counterparts.append(Counterparts(source, converted, partial(self._slips, piece), piece.expert))

    def _treated(self, source: SourceWeight, applied: Sequence[Treatment]) -> Values:
        values = _by_rows(source)
        for treatment in applied:
            values = treatment.apply(values, self._settings)
        return values

    def _slips(self, piece: _Piece) -> Iterator[Slip]:
        for words, applied in _wrong_ways(piece.rule, self._architecture):
            with contextlib.suppress(ValueError):
                yield Slip(words, self._treated(piece.source, applied))


def _wrong_ways(rule: Rule, architecture: str) -> Iterator[tuple[str, Sequence[Treatment]]]:
    right = rule.treatments
    for treatment in right:
        if treatment.if_omitted:
            yield treatment.if_omitted, [other for other in right if other is not treatment]
        if treatment.if_repeated:
            yield treatment.if_repeated, [*right, treatment]
    if right == (treatments.PERMUTED_K,):
        yield "permuted as if it had as many heads as Q", [treatments.PERMUTED_Q]
    if not right and rule.target in ("attn_q", "attn_k"):
        permuted = treatments.PERMUTED_Q if rule.target == "attn_q" else treatments.PERMUTED_K
        # Llama does want that of a checkpoint from transformers.
        unwanting = "this checkpoint" if architecture == "llama" else architecture
        yield f"Q and K rows are permuted, which {unwanting} does not want", [permuted]
    if not right and rule.target.endswith("norm"):
        yield f"shifted by 1, which {architecture} does not want", [treatments.SHIFTED]
    yield "transposed", [*right, treatments.TRANSPOSED]


def _suited(rule: Rule, suffix: str, source: SourceWeight) -> Rule:
    kept = rule.treatments
    if suffix == ".bias":
        kept = tuple(treatment for treatment in kept if not treatment.spares_bias)
    if source.leaving_axis is not None:
        kept = tuple(treatment for treatment in kept if treatment is not treatments.TRANSPOSED)
    return rule._replace(treatments=kept)


def _by_rows(source: SourceWeight) -> Values:
    """A matrix of a graph gets a row for each channel that leaves, as GGUF has it."""
    values = source.weight.real_values()
    return values.transposed((1, 0)) if source.leaving_axis == 1 else values


def _why_no_numbers(weight: Weight) -> str:
    try:
        if weight.has_numbers() and weight.tensor.count:
            return ""
    except Unreadable as error:
        return str(error)
    if weight.tensor.has_only_digest:
        return "a snapshot has only its digest, and the converter rearranges it"
    return "it holds no numbers"


def _are_equal(one: SourceWeight, other: SourceWeight) -> bool:
    try:
        if (
            one.weight.tensor.type == other.weight.tensor.type
            and one.weight.tensor.digest() == other.weight.tensor.digest()
        ):
            return True
        if not (one.weight.has_numbers() and other.weight.has_numbers()):
            return False
        first, second = _by_rows(one), _by_rows(other)
        boxes = boxes_for(first, second)
        return first.shape == second.shape and all(np.array_equal(first.read(box), second.read(box)) for box in boxes)
    except Unreadable:
        return False


def _is_zero(values: Values) -> bool:
    try:
        return not any(values.read(box).any() for box in boxes_for(values))
    except Unreadable:
        return False


def _fits_half_precision(values: Values) -> bool:
    narrowed = Cast(values, "float16")
    try:
        return all(np.array_equal(values.read(box), narrowed.read(box)) for box in boxes_for(values))
    except Unreadable:
        return False


def _row_axis(shape: Sizes) -> int:
    return max(0, len(shape) - 2)


def _significant(shape: Sizes) -> Sizes:
    """llama.cpp gives every tensor four axes, so sizes of 1 at the start mean nothing."""
    return tuple(itertools.dropwhile(lambda size: size == 1, shape))


def _stacked_shape(pieces: list[_Piece], treated: list[Values]) -> Sizes | None:
    """None if they make no whole."""
    shapes, experts = {values.shape for values in treated}, {piece.expert for piece in pieces}
    if len(shapes) > 1:
        return None
    if experts == {None}:
        return shapes.pop()
    shape = shapes.pop()
    return (len(experts), *shape) if experts == set(range(len(experts))) and len(shape) == 2 else None


def _joined_shape(shapes: list[Sizes | None]) -> Sizes | None:
    known = [shape for shape in shapes if shape]
    if len(known) < len(shapes):
        return None
    axis = _row_axis(known[0])
    if len({(shape[:axis], shape[axis + 1 :]) for shape in known}) > 1:
        return None
    return (*known[0][:axis], sum(shape[axis] for shape in known), *known[0][axis + 1 :])
