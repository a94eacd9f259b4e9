"""How an option of the policy is declared, and how its value is read from a flag, a file or Python."""

import sys
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from protodump.base.errors import ProtodumpError
from protodump.base.spelling import suggestion
from protodump.model.categories import Category

Words = str | Iterable[str]
BREAKING = "breaking"


class Option(NamedTuple):
    flag: str
    metavar: str
    help: str
    parse: Callable[[Any, str], Any]  # takes a value, and the option's name for messages
    is_number: bool = False  # otherwise it takes a string, or several


def _words(words: Words, known: tuple[str, ...], option: str) -> frozenset[str]:
    found = [word for part in parse_patterns(words, option) for word in part.replace(",", " ").split()]
    for word in found:
        if word not in known:
            raise ProtodumpError(f"{option} does not take {word!r}; {suggestion(word, known)}")
    return frozenset(found)


def parse_fail_on(words: Words, option: str) -> frozenset[str]:
    found = _words(words, (*Category, BREAKING, "all", "none"), option)
    # An unset variable in a script must not turn the check off.
    if not found:
        raise ProtodumpError(f"{option} is empty; name a category, or say 'none'")
    return frozenset(Category) if "all" in found else found - {"none"}


def parse_categories(words: Words, option: str) -> frozenset[str]:
    return _words(words, (*Category, "none"), option) - {"none"}


def parse_patterns(words: Words, option: str) -> tuple[str, ...]:
    return (words,) if isinstance(words, str) else tuple(words)


def parse_amount(value: float, option: str) -> float:
    if not 0 <= value <= sys.float_info.max:
        raise ProtodumpError(f"{option} is {str(value)[:20]}; give a finite number, zero or more")
    return float(value)
