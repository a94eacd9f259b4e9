"""What a converter's recipe says that a file must hold, given its source. Importing this module imports NumPy."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from protodump.analysis.graph.weight import Weight
from protodump.analysis.values.views import Values
from protodump.analysis.weights.form import Form
from protodump.model.tokenizer import Tokenizer
from protodump.model.types import Sizes


class SourceWeight(NamedTuple):
    weight: Weight
    name: str  # as a checkpoint has it
    leaving_axis: int | None = None  # of a matrix in a graph: the one that runs over the channels which leave its node


class Slip(NamedTuple):
    """What a converter that went wrong in a known way makes of a weight."""

    words: str
    values: Values


class Counterparts(NamedTuple):
    source: Form  # after all that the converter should do to it
    converted: Form  # the part of the file that should hold this, in the same shape
    slips: Callable[[], Iterator[Slip]]
    expert: int | None = None  # its place in a stack


class Misfit(NamedTuple):
    """A converted weight of another shape than its source gives."""

    source: Weight
    converted: Weight
    shape: Sizes  # that it should have


class SettingPair(NamedTuple):
    """One setting, under the key that each side has for it."""

    label: str
    source_key: str
    source_value: Any
    key: str
    value: Any
    is_stated: bool = True  # otherwise the file lacks the key, and the value is what its runtime then takes


@dataclass
class Prescription:
    counterparts: list[Counterparts] = field(default_factory=list)
    misfits: list[Misfit] = field(default_factory=list)
    as_stored: list[tuple[Weight, Weight]] = field(default_factory=list)  # only renamed, and without numbers
    unseen: dict[Weight, str] = field(default_factory=dict)  # they have partners, and why they cannot be compared
    placed: set[Weight] = field(default_factory=set)  # of both sides: all that are not left over
    excused: dict[Weight, str] = field(default_factory=dict)  # left over, and why that is right
    settings: list[SettingPair] = field(default_factory=list)
    unseen_settings: dict[str, str] = field(default_factory=dict)  # by name, and why
    tokenizers: tuple[Tokenizer, Tokenizer | None] | None = None  # the source's and the file's, in the same terms
    unseen_of_tokenizer: dict[str, str] = field(default_factory=dict)
    unknown: str = ""  # why no recipe fits, if none does
