"""How an option of the policy is declared, and how its value is read from a flag, a file or Python."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from protodump.base.errors import ProtodumpError
from protodump.base.spelling import suggestion
from protodump.model.categories import Category

Words = str | Iterable[str]
GivenSample = str | Mapping[str, Any] | tuple[Any, ...]  # the path of a file, keywords or arguments
BREAKING = "breaking"
ROUNDING = "rounding"  # as a bound: what each weight's own storage explains
# Stands for `outputs` in the default and in `all`, neither of which asks for a run.
OUTPUTS_IF_RUN = "outputs if run"
EVERYTHING = frozenset(Category) - {Category.OUTPUTS} | {OUTPUTS_IF_RUN}


class Option(NamedTuple):
    flag: str
    metavar: str
    help: str
    parse: Callable[[Any, str], Any]  # takes a value, and the option's name for messages
    # A list of strings; one str, int, float or bool; a dict, for a number or numbers by pattern; or a Quantity.
    takes: type = list


class Quantity(str):
    """A number that may come with a unit, as text."""

    __slots__ = ()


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
    return EVERYTHING | (found & {Category.OUTPUTS}) if "all" in found else found - {"none"}


def parse_categories(words: Words, option: str) -> frozenset[str]:
    return _words(words, (*Category, "none"), option) - {"none"}


def parse_patterns(words: Words, option: str) -> tuple[str, ...]:
    return (words,) if isinstance(words, str) else tuple(words)


def parse_amount(value: float, option: str) -> float:
    if not 0 <= value <= sys.float_info.max:
        raise ProtodumpError(f"{option} is {str(value)[:20]}; give a finite number, zero or more")
    return float(value)


def parse_switch(value: bool, option: str) -> bool:
    return bool(value)


def parse_whole(value: int, option: str) -> int:
    if not 0 <= value < 1 << 31 or value != int(value):
        raise ProtodumpError(f"{option} is {str(value)[:20]}; give a whole number, from 0 to {(1 << 31) - 1:,}")
    return int(value)


def parse_seconds(value: int, option: str) -> int:
    if not value:
        raise ProtodumpError(f"{option} is 0; give a whole number of seconds, at least 1")
    return parse_whole(value, option)


def parse_samples(given: Any, option: str) -> tuple[GivenSample, ...]:
    """A list has several. In Python, one may also be values by name, a tuple of arguments, or the only argument."""
    are_paths = isinstance(given, tuple) and all(isinstance(each, str | os.PathLike) for each in given)
    if not (isinstance(given, list) or are_paths):
        given = [given]
    samples: list[GivenSample] = []
    for sample in given:
        if isinstance(sample, str | os.PathLike):
            samples.append(os.fsdecode(sample))
        else:
            samples.append(sample if isinstance(sample, Mapping | tuple) else (sample,))
    return tuple(samples)


def parse_path(value: Any, option: str) -> str:
    # An unset variable in a script must not leave the option out.
    if not (path := os.fsdecode(value)):
        raise ProtodumpError(f"{option} is empty; give a path")
    return path


def parse_sizes(words: Words | Mapping[str, int], option: str) -> tuple[tuple[str, int], ...]:
    if isinstance(words, Mapping):
        words = [f"{name}={size}" for name, size in words.items()]
    found = []
    for word in parse_patterns(words, option):
        name, _, size = (part.strip() for part in word.rpartition("="))
        if not (name and size.isascii() and size.isdecimal() and len(size) < 10):
            raise ProtodumpError(f"{option} is {word!r}; give a name and a size, such as batch=1")
        found.append((name, int(size)))
    return tuple(found)


def parse_bounds(given: Any, option: str) -> tuple[tuple[str, float | str], ...]:
    """From a number, from numbers by pattern, or from words such as `0.02`, `2%`, `rounding` and `head=5%`."""
    if isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        words = given if isinstance(given, list | tuple) else [given]
        pairs = [each.rpartition("=")[::2] if isinstance(each, str) else ("", each) for each in words]
    return tuple((pattern.strip() or "*", _ratio(bound, option)) for pattern, bound in pairs)


def _ratio(given: Any, option: str) -> float | str:
    text = str(given).strip()
    if text.lower() == ROUNDING:
        return ROUNDING
    try:
        return parse_amount(float(text[:-1]) / 100 if text.endswith("%") else float(text), option)
    except ValueError:
        raise ProtodumpError(
            f"{option} is {text[:40]!r}; give a number, such as 0.02 or 2%, or say {ROUNDING}"
        ) from None


def parse_bytes(given: Any, option: str) -> int:
    units = {"": 1, "b": 1}
    for power, letter in enumerate("kmgt", 1):
        units |= {letter: 1000**power, f"{letter}b": 1000**power, f"{letter}ib": 1024**power}
    return _quantity(given, option, units, "50MB, 2GiB or 4096")


def parse_count(given: Any, option: str) -> int:
    units = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9, "g": 10**9, "t": 10**12}
    return _quantity(given, option, units, "30M, 1.5B or 4096")


def _quantity(given: Any, option: str, units: dict[str, int], examples: str) -> int:
    from decimal import Decimal

    # A comma that does not part thousands may be a decimal one.
    number = r"(?:[0-9]{1,3}(?:[,_][0-9]{3}){1,6}|[0-9]{1,20})(?:\.[0-9]{1,9})?(?:e\+?[0-9]{1,2})?"
    found = re.fullmatch(rf"({number})\s*([a-z]*)", str(given).strip().lower())
    if found is None or found[2] not in units:
        raise ProtodumpError(f"{option} is {str(given)[:40]!r}; give an amount, such as {examples}")
    return int(Decimal(found[1].replace(",", "")) * units[found[2]])


def parse_ops(words: Words, option: str) -> tuple[str, ...]:
    return tuple(word for part in parse_patterns(words, option) for word in part.replace(",", " ").split())


def parse_frozen(words: Words, option: str) -> tuple[str, ...]:
    """A list that starts by taking back has all else frozen."""
    patterns = parse_patterns(words, option)
    return ("*", *patterns) if patterns and patterns[0].startswith("!") else patterns
