"""Which values decide whether the models agree: the outputs, unless one hides what went into it."""

from collections.abc import Mapping

from protodump.analysis.flow import Vertex
from protodump.compare.naming import parameters_of
from protodump.compare.outputs import Error
from protodump.run.matching import ALIKE, Pair
from protodump.run.measuring import NEAR_A_LIMIT, barely_varies, is_constant, may_barely_vary
from protodump.run.side import Side
from protodump.run.values import Value

_MOST_WALKED = 64


def stand_ins(old: Side, new: Side, names: tuple[str, str], error: Error, pairs: Mapping[str, Pair]) -> list[str]:
    """For an output that barely varies on both sides: the last new values before it that do, and have a partner."""
    values = old.values[names[0]], new.values[names[1]]
    if error.mismatch or error.unequal or error.max_abs > NEAR_A_LIMIT or not all(map(barely_varies, values)):
        return []
    is_float = values[0].is_float
    # Values that are merely small still show a relative error.
    if is_float and not (is_constant(values[0]) or _was_squashed(old, names[0]) or _was_squashed(new, names[1])):
        return []
    found, seen, pending = [], set[str](), list(new.sources(names[1]))
    while pending:
        name = pending.pop()
        if name in seen or name not in new.maker or new.maker[name] in new.analysis.plumbing:
            continue
        seen.add(name)
        # Labels that agree make it likely that unlike values before them were never meant to be equal.
        is_paired = name in pairs and pairs[name].is_sure and (is_float or pairs[name].error.size < ALIKE)
        if is_paired and (_varies(new.values[name]) or _varies(old.values[pairs[name].old])):
            found.append(name)
        else:
            pending += new.sources(name)
    return found


def _varies(value: Value) -> bool:
    return value.is_float and not may_barely_vary(value)


def _was_squashed(side: Side, name: str) -> bool:
    """Whether a value that does vary comes before it, with no weight between that could have made it small."""
    pending: list[Vertex] = [side.maker[name]] if name in side.maker else []
    for vertex in pending:
        if len(pending) < _MOST_WALKED and not parameters_of(side.analysis, vertex):
            sources = [each for each in side.reads[vertex] if each in side.maker]
            if any(each in side.values and _varies(side.values[each]) for each in sources):
                return True
            pending += [side.maker[each] for each in sources]
    return False
