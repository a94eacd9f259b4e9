"""What a runtime is given and gives back. These pass between processes."""

from collections.abc import Callable
from typing import Any, NamedTuple

from protodump.run.runtimes.failures import Rejected
from protodump.run.values import RunValue

LONGEST_MESSAGE = 300


class Feed(NamedTuple):
    values: dict[str, Any]  # by the name of the input
    sample: int = 0  # the sample that it was made from, which has a module's other arguments


class Ran(NamedTuple):
    choice: int  # the feed that the model took
    values: dict[str, RunValue]


class Refusal(NamedTuple):
    """Of all the feeds that were offered. The reason is the first one's."""

    reason: str


class NotLoaded(NamedTuple):
    reason: str


def first_taken(choices: list[Feed], run: Callable[[Feed], dict[str, RunValue]]) -> Ran | Refusal:
    """`run` raises Rejected for a feed that the model does not take."""
    reasons = []
    for choice, feed in enumerate(choices):
        try:
            return Ran(choice, run(feed))
        except Rejected as error:
            reasons.append(str(error))
    return Refusal(reasons[0])


def values_taken(outcome: Ran | Refusal) -> dict[str, RunValue]:
    """Raises Rejected for a refusal."""
    if isinstance(outcome, Refusal):
        raise Rejected(outcome.reason)
    return outcome.values


def in_one_line(message: str) -> str:
    return " ".join(message.split())[:LONGEST_MESSAGE].rstrip(".")
