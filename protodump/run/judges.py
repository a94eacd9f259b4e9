"""Which values decide whether the models agree: the outputs, unless one hides what went into it."""

from collections.abc import Mapping

from protodump.analysis.graph.flow import Vertex
from protodump.compare.changes.run_results import Error
from protodump.compare.grouping.naming import parameters_of
from protodump.run.likeness import ALIKE
from protodump.run.measuring import NEAR_A_LIMIT, barely_varies, is_constant, may_barely_vary
from protodump.run.side_run import SideRun
from protodump.run.value_pairing import ValuePair
from protodump.run.values import RunValue

_MOST_WALKED = 64
_JOINING = ("Cast", "Concat", "Identity", "Reshape", "Squeeze", "Transpose", "Unsqueeze")


def hides(old: SideRun, new: SideRun, names: tuple[str, str], error: Error) -> bool:
    """Whether an output barely varies on both sides, so that it can neither clear nor accuse."""
    values = old.values[names[0]], new.values[names[1]]
    if error.mismatch or error.unequal or error.max_abs > NEAR_A_LIMIT or not all(map(barely_varies, values)):
        return False
    # Values that are merely small still show a relative error.
    if not values[0].is_float or is_constant(values[0]) or max(map(_reach, values)) > NEAR_A_LIMIT:
        return True
    return _was_squashed(old, names[0]) or _was_squashed(new, names[1])


def _reach(value: RunValue) -> float:
    return float(abs(value.sample).max(initial=0))


def joined_parts(old: SideRun, new: SideRun, output: str, pairs: Mapping[str, ValuePair]) -> list[str]:
    """Boxes and their scores may share an output, and lie at such different scales that one hides the other."""
    found, pending = [], [output]
    for name in pending:
        maker = new.maker.get(name)
        if maker and maker.op in _JOINING and len(pending) < _MOST_WALKED:
            pending += new.sources(name)
        elif name != output and name in pairs and pairs[name].is_sure and not pairs[name].error.mismatch:
            old_value = old.values[pairs[name].old]
            if _varies(old_value) and maker not in new.analysis.plumbing:
                found.append(name)
    return found if len(found) > 1 else []


def stand_ins(old: SideRun, new: SideRun, output: str, pairs: Mapping[str, ValuePair]) -> list[str]:
    """For an output that hides: the last new values before it that do vary, and have a partner."""
    is_choice = output in new.maker and new.maker[output].op in ("ArgMax", "ArgMin")
    found, seen, pending = [], set[str](), list(new.sources(output))
    while pending:
        name = pending.pop()
        if name in seen or name not in new.maker or new.maker[name] in new.analysis.plumbing:
            continue
        seen.add(name)
        # A softmax before a choice of the largest may have been left out.
        is_paired = name in pairs and pairs[name].is_sure and (not is_choice or pairs[name].error.size < ALIKE)
        if is_paired and (_varies(new.values[name]) or _varies(old.values[pairs[name].old])):
            found.append(name)
        else:
            pending += new.sources(name)
    return found


def _varies(value: RunValue) -> bool:
    return value.is_float and not may_barely_vary(value)


def _was_squashed(side: SideRun, name: str) -> bool:
    """Whether a value that does vary comes before it, with no weight between that could have made it small."""
    pending: list[Vertex] = [side.maker[name]] if name in side.maker else []
    for vertex in pending:
        if len(pending) < _MOST_WALKED and not parameters_of(side.analysis, vertex):
            sources = [each for each in side.reads[vertex] if each in side.maker]
            if any(each in side.values and _varies(side.values[each]) for each in sources):
                return True
            pending += [side.maker[each] for each in sources]
    return False
