"""Hold a GGUF file to the other model node by node, and name what is found in that model's terms."""

import math
import re
from collections.abc import Iterable

from protodump.analysis.graph.flow import Vertex
from protodump.compare.changes.change import Change
from protodump.compare.changes.difference import Subject
from protodump.compare.changes.language_results import LayerError
from protodump.compare.changes.run_results import Boundary, Cause, Error, Mismatch
from protodump.compare.deltas import is_rounding
from protodump.compare.diff import Diff
from protodump.model.categories import Category
from protodump.model.types import ValueType
from protodump.run.language.following import Follower, Region
from protodump.run.language.graph_steps import ONE_TOKEN, VIEWS
from protodump.run.language.long_attention import OPS_OF_LENGTH, LongAttention
from protodump.run.roundings import WeightRounding
from protodump.run.runtimes.failures import RunFailed
from protodump.run.runtimes.gguf import GgufRuntime
from protodump.run.runtimes.language_runtime import LanguageRuntime
from protodump.run.token_traces import Origin, TokenTrace

_EXACT = WeightRounding(0.0, "")
# The words in the keys of the settings that an op reads.
_SETTINGS_BY_OP = {
    "NORM": "eps",
    "ROPE": "rope|rotary|position",
    "SOFT_MAX": "window|attention|attn|head",
    "SCALE": "scal|softcap|multiplier",
    "ARGSORT": "expert",
}


class Blame:
    """The leader's values are fed to the follower."""

    def __init__(
        self, diff: Diff, leader: LanguageRuntime, trace: TokenTrace, follower: GgufRuntime, ids: list[int]
    ) -> None:
        self._diff, self._leader, self._trace, self._follower = diff, leader, trace, follower
        if not trace.found.logits:
            raise RunFailed(f"the {leader.word} model's logits do not have one row for each token")
        self._roundings = _of_both(follower.roundings, leader.roundings)
        watcher = Follower(trace.found, self._roundings, follower.rotated_sizes)
        self._origins, self._found = follower.watch(ids, watcher, with_logits=True)
        pairs = diff.pairing.weights if follower.word == "new" else [pair[::-1] for pair in diff.pairing.weights]
        self._source_names = {own.name: source.name for source, own in pairs}

    @property
    def is_certain(self) -> bool:
        """Otherwise its fault is only a value for which none like it was found."""
        return self._found.is_fault_near

    @property
    def has_router(self) -> bool:
        return any(origin.vertex.op == "MUL_MAT_ID" for origin in self._origins.values())

    def cause(self, otherwise: Error) -> Cause | None:
        return self._cause(self._found.fault, otherwise) if self._found.fault else None

    def long_cause(self, ids: list[int], otherwise: Error) -> tuple[Cause, Boundary] | None:
        regions = [region for region in self._found.regions if self._depends_on_length(region)]
        if not regions:
            return None
        partners = [partner for region in regions for partner in (*region.inputs.values(), region.result) if partner]
        self._follower.release()
        makers = {partner.name: self._trace.origins[partner.name].vertex.node for partner in partners}
        values = self._leader.trace_only(ids, {name: node for name, node in makers.items() if node})
        self._leader.release()
        watcher = LongAttention(regions, values, self._follower.rotated_sizes)
        _, (checked, fault) = self._follower.watch(ids, watcher, with_logits=False)
        if fault:
            return self._cause(fault.region, otherwise), Boundary(fault.agreeing, "token")
        if not checked:
            raise RunFailed(f"attention could not be followed on {len(ids):,} tokens")
        return None

    def _depends_on_length(self, region: Region) -> bool:
        ops = {vertex.op for vertex in self._vertices(region)}
        reads_table = "GET_ROWS" in ops and not region.inputs
        # A router has a softmax too.
        return reads_table or ("MUL_MAT_ID" not in ops and not ops.isdisjoint(OPS_OF_LENGTH))

    def layers(self) -> list[LayerError]:
        found: dict[str, LayerError] = {}
        for region in self._found.regions:
            weights = [name for name in self._weights(region) if name in self._roundings]
            if weights and region.result:
                storage = ", ".join(dict.fromkeys(self._roundings[name].storage for name in weights))
                layer = self._layer_of(weights, self._trace.origins[region.result.name])
                found[layer] = LayerError(layer, storage, region.result.error, region.allowed)
        return list(found.values())

    def _layer_of(self, weights: list[str], partner: Origin) -> str:
        """A bias or a scale after a product may belong to the module around it."""
        source = self._source_names.get(weights[0], "").removesuffix(".weight")
        return source if len(weights) == 1 and source.startswith(f"{partner.layer}.") else partner.layer

    def _vertices(self, region: Region) -> list[Vertex]:
        return [self._origins[name].vertex for name in region.nodes]

    def _weights(self, region: Region) -> list[str]:
        return [name for vertex in self._vertices(region) if vertex.node for name in vertex.node.notes["weights"]]

    def _cause(self, region: Region, otherwise: Error) -> Cause:
        vertices, weights = self._vertices(region), self._weights(region)
        own = [vertex for vertex in vertices if vertex.op not in VIEWS] or vertices[-1:]
        partner = self._trace.origins[region.result.name if region.result else self._first_unclaimed(region)]
        error, explained = otherwise, region.allowed
        if result := region.result:
            size = result.error
            if size <= explained and result.worst > ONE_TOKEN * explained:
                size, explained = result.worst, ONE_TOKEN * explained
            error = Error(size, size, result.largest, mismatch=None if math.isfinite(size) else Mismatch.NON_FINITE)
        layer = self._layer_of(weights, partner) if weights else partner.layer
        old, new = ([partner.vertex], own) if self._follower.word == "new" else (own, [partner.vertex])
        cause = Cause(error, (ValueType(), ValueType()), old, new, layer, layer, source=partner.source)
        cause.changes = list(self._changes_at(layer, weights, own))
        cause.explained = explained
        return cause

    def _first_unclaimed(self, region: Region) -> str:
        """The first of the leader's values after the region's inputs that no node agreed with."""
        names = list(self._trace.found.values)
        claimed = {agreeing.result.name for agreeing in self._found.regions if agreeing.result}
        start = max((names.index(partner.name) + 1 for partner in region.inputs.values()), default=0)
        return next((name for name in names[start:] if name not in claimed), names[-1])

    def _changes_at(self, layer: str, weights: list[str], vertices: list[Vertex]) -> Iterable[Change]:
        words = [words for op, words in _SETTINGS_BY_OP.items() if any(op in vertex.op for vertex in vertices)]
        for change in self._diff.changes:
            if change.subject == Subject.TENSOR:
                names = [weight.name for weight in change.weights if weight]
                is_here = any(name in weights or name.startswith(f"{layer}.") for name in names)
                if is_here and not is_rounding(change.delta):
                    yield change
            elif change.category == Category.OTHER and words and re.search("|".join(words), f"{change.field}"):
                yield change


def _of_both(own: dict[str, WeightRounding], others: dict[str, WeightRounding]) -> dict[str, WeightRounding]:
    """For each of the follower's weights that either side rounds, named by the coarser storage."""
    coarsest, found = max(others.values(), default=_EXACT), {}
    for name, rounding in own.items():
        # A matrix may have another name there.
        other = others.get(name, coarsest if rounding.row_size else _EXACT)
        if error := math.hypot(rounding.error, other.error):
            found[name] = max(rounding, other)._replace(error=error, row_size=rounding.row_size)
    return found
