"""Refuse a bound or a list of ops that names nothing. It would let pass what it was written to stop."""

import contextlib
import re
from functools import cache

from protodump.analysis.rules.budgets import is_listed
from protodump.base.errors import MissingExtra, ProtodumpError
from protodump.base.registry import imported
from protodump.base.spelling import is_slip_for, nearest
from protodump.compare.policy.file import Config
from protodump.compare.policy.unmatched import BOUND_OPTIONS, OP_OPTIONS, Miss, Pattern
from protodump.readers import registry
from protodump.reports.entries import Report

_STANDARD_DOMAIN = re.compile(r"(?i)^ai\.onnx(\.ml)?[.:]+(?=\w+$)")


def refuse_mistyped(report: Report, config: Config) -> None:
    for pattern, miss in report.misses.items():
        if pattern.option in OP_OPTIONS:
            _refuse_unknown_op(pattern, miss)
        # A stored policy is for all of a repository's models, and a model that was not read may be the one meant.
        is_for_these = pattern.option in config.flags and not config.flags_are_stored
        if pattern.option in BOUND_OPTIONS and is_for_these and report.verdict.exit_code != 2:
            hint = miss.hint(pattern) or "; `protodump tensor` lists the names"
            raise ProtodumpError(f"{pattern} matches no tensor or layer in what was compared{hint}")


@cache
def _standard_ops() -> set[str]:
    """Of every format, since one list may serve models of several."""
    names: set[str] = set()
    for known_format in registry.formats():
        for dialect in known_format.dialects:
            if dialect.standard_ops:
                with contextlib.suppress(MissingExtra):
                    names |= imported(dialect.standard_ops)()
    return names


def _refuse_unknown_op(pattern: Pattern, miss: Miss) -> None:
    """No model has it. That is as it should be for an op that is denied, if there is such an op."""
    name = pattern.text.removeprefix("!")
    if name.startswith("*") or any(is_listed(op, (name,), by_bare_name=True) for op in _standard_ops()):
        return
    name = _STANDARD_DOMAIN.sub("", name)
    known = {*miss.names, *_standard_ops()}
    spellings = sorted({*known, *(op.rpartition("::")[2] for op in known)})
    slip = next((op for op in spellings if is_slip_for(name, op)), None)
    # A wrong name among those that may appear lets nothing pass.
    forbids = (pattern.option == "deny_ops") != pattern.text.startswith("!")
    has_own_domain = ":" in name or "." in name
    if slip or (forbids and miss.has_only_listed_ops and not has_own_domain):
        meant = slip or nearest(name, spellings)
        hint = f"did you mean {meant!r}? A" if meant else "a"
        raise ProtodumpError(
            f"{pattern} is no known op; {hint} custom op is written with its domain, as in com.microsoft::Gelu"
        )
