"""Find the sizes of outputs that one side names after an input, and the other works out from other inputs.

    inputs: ids[tokens], cache[past], mask[total]
    old output: present[total]        new output: present[past + tokens]

These are one size in two spellings. `total` against `total + 1`, `past` or `2 * past` is another size.
"""

import re
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from protodump.analysis.graph.flow import Flow, Vertex
from protodump.analysis.summary.value_types import dims
from protodump.compare.weights.pairing import Pairing

_TERM = re.compile(r"[^\W\d]\w*")
# Exporters write these into formulas.
_FUNCTIONS = {"ceil", "ceiling", "floor", "max", "min"}


class Respelling(NamedTuple):
    old: str
    new: str
    formula: str  # this and the name are the same two sizes, as the new side calls them
    name: str


class _InputSizes:
    """The named sizes of one side's inputs."""

    def __init__(self, flow: Flow) -> None:
        self.ports: dict[str, list[Vertex]] = {}
        self._reached: dict[str, set[Vertex]] = {}
        for port in flow.inputs:
            for dim in dims(port.value.type if port.value else None):
                if isinstance(dim, str):
                    self.ports.setdefault(dim, []).append(port)

    def reaches(self, size: str, output: Vertex) -> bool:
        """Whether the output is computed from an input that has this size."""
        if size not in self._reached:
            self._reached[size] = _downstream(self.ports.get(size, []))
        return output in self._reached[size]


def respellings(pairing: Pairing, renamed: Mapping[str, str]) -> list[Respelling]:
    """`renamed` has the new names of the dimensions that were renamed throughout."""
    old_inputs, new_inputs = _InputSizes(pairing.old.main), _InputSizes(pairing.new.main)
    former = {new: old for old, new in renamed.items()}
    found: dict[Respelling, bool] = {}
    for old in pairing.old.main.outputs:
        new = pairing.forward.get(old)
        if not (new and old.value and new.value):
            continue
        for before, after in zip(dims(old.value.type), dims(new.value.type), strict=False):
            if not (isinstance(before, str) and isinstance(after, str)) or renamed.get(before, before) == after:
                continue
            if before in old_inputs.ports and after not in new_inputs.ports:
                respelling = Respelling(before, after, after, renamed.get(before, before))
                holds = _can_stand_for(before, [former.get(term, term) for term in _terms(after)], old_inputs, old)
            elif after in new_inputs.ports and before not in old_inputs.ports:
                respelling = Respelling(before, after, renamed.get(before, before), after)
                holds = _can_stand_for(after, [renamed.get(term, term) for term in _terms(before)], new_inputs, new)
            else:
                continue
            found[respelling] = found.get(respelling, True) and holds
    # Two formulas for one name untie it, and one formula for two names ties them.
    mentions = Counter(size for respelling in found for size in (respelling.formula, respelling.name))
    return [
        respelling
        for respelling, holds in found.items()
        if holds and mentions[respelling.formula] == mentions[respelling.name] == 1
    ]


def _terms(formula: str) -> list[str]:
    return [term for term in _TERM.findall(formula) if term.lower() not in _FUNCTIONS]


def _can_stand_for(name: str, terms: list[str], inputs: _InputSizes, output: Vertex) -> bool:
    """Judged on the side that has the name: there too, the output must come from each input of the formula."""
    return len(set(terms)) > 1 and name not in terms and all(inputs.reaches(term, output) for term in terms)


def _downstream(starts: list[Vertex]) -> set[Vertex]:
    found, pending = set(starts), list(starts)
    while pending:
        vertex = pending.pop()
        onward = {user for user, _ in vertex.uses}
        if vertex.kind == "output" and vertex.flow.holder:
            onward.add(vertex.flow.holder)
        pending += onward - found
        found |= onward
    return found
