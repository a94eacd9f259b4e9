"""Enums that a caller can take for plain strings."""

from enum import StrEnum


class Word(StrEnum):
    """Compares, prints and is written to JSON as its string, inside a list or dict too."""

    def __repr__(self) -> str:
        return repr(self.value)
