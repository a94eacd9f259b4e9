"""What a change can be a change of. docs/changes.md says what each covers."""

from enum import auto

from protodump.base.words import Word


class Category(Word):
    """In the order of a report."""

    OUTPUTS = auto()  # only when the models are run
    INTERFACE = auto()
    VERSION = auto()
    STRUCTURE = auto()
    ATTRIBUTE = auto()
    SHAPE = auto()
    WEIGHTS = auto()
    TOKENIZER = auto()
    OTHER = auto()
    NAME = auto()
    METADATA = auto()


# These cannot change what a model computes.
COSMETIC = frozenset({Category.NAME, Category.METADATA})
