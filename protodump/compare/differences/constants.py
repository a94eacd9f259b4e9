"""Decide which stored tensors stand for each other, compare those, and list the rest."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

from protodump.base.progress import progress
from protodump.compare.changes import Edit
from protodump.compare.differences.findings import Findings, Subject
from protodump.compare.differences.nodes import ConstantPairs, rename
from protodump.compare.differences.tensors import compare_holders, compare_tensors, report_unpaired
from protodump.compare.normal import Side
from protodump.compare.pairing.matching import shared_buckets, take_equals
from protodump.compare.rewrites import Rewrite
from protodump.model.flow import Constant, Flow, Vertex

Site = tuple[Vertex | None, Vertex | None, int]
_MOST_RANKED, _FEW = 400, 8
_LIKELY = 0.7


class Constants:
    """Constants at the same input of paired nodes are paired already. This finds the others' partners."""

    def __init__(self, findings: Findings, pairs: ConstantPairs) -> None:
        self._findings, self._pairing, self._pairs = findings, findings.pairing, pairs
        self._paired = {constant for pair in pairs for constant in pair}

    def _add(self, found: list[tuple[Constant, Constant]]) -> None:
        for pair in found:
            self._pairs.setdefault(pair, [])
            self._paired.update(pair)

    def _value_key(self, constant: Constant) -> Hashable:
        fingerprints = self._pairing.fingerprints
        is_known = fingerprints.is_known(constant.tensor) or constant.tensor.data is None
        return fingerprints.of(constant.tensor) if is_known else None

    def pair_the_rest(self, rewrites: list[Rewrite]) -> None:
        for rewrite in rewrites:
            olds, news = list(rewrite.old_constants), list(rewrite.new_constants)
            self._add(take_equals(olds, news, self._value_key))
            self._add(self._converted(olds, news))
        flows = self._pairing.flows
        # Unused constants belong to their graph; the others may have moved anywhere.
        for ours, theirs in flows:
            self._pair_loose(self._loose([ours], used=False), self._loose([theirs], used=False))
            # A node may go and leave its constants behind.
            for was_used in (True, False):
                olds, news = self._loose([ours], was_used), self._loose([theirs], not was_used)
                self._add(take_equals(olds, news, self._value_key))
        self._pair_loose(*(self._loose([pair[side] for pair in flows], used=True) for side in (0, 1)))
        for old, new in self._pairs:
            self._pairing.constants.setdefault(old, new)

    def _loose(self, flows: list[Flow], used: bool) -> list[Constant]:
        found = [c for flow in flows for c in flow.constants if c not in self._paired and bool(c.uses) == used]
        return sorted(found, key=lambda constant: constant.name)

    def _pair_loose(self, olds: list[Constant], news: list[Constant]) -> None:
        def is_setting_in_use(constant: Constant) -> bool:
            side = self._pairing.old if constant in old_set else self._pairing.new
            return bool(constant.uses) and side.role(constant) == "setting"

        old_set = set(olds)
        self._add(take_equals(olds, news, lambda c: (c.name, self._pairing.fingerprints.of(c.tensor))))
        # Equal settings are everywhere, and exporters number them, so neither says that two are one.
        self._add(take_equals(olds, news, lambda c: None if is_setting_in_use(c) else self._value_key(c)))
        self._add(take_equals(olds, news, lambda c: None if is_setting_in_use(c) else c.name))
        self._add(
            take_equals(olds, news, lambda c: None if c.uses or self._value_key(c) is not None else c.tensor.type)
        )

    def _converted(self, olds: list[Constant], news: list[Constant]) -> list[tuple[Constant, Constant]]:
        """Weights of one rewrite that were quantized, cast, transposed or retrained on the way."""
        olds, news = _proper_weights(self._pairing.old, olds), _proper_weights(self._pairing.new, news)
        sizes = [[sorted(size for size in each.tensor.shape if size != 1) for each in side] for side in (olds, news)]
        keys = [[tuple(each) for each in side] for side in sizes]
        found: list[tuple[Constant, Constant]] = []
        for rows, columns in shared_buckets(range(len(olds)), range(len(news)), keys[0], keys[1]):
            ours, theirs = [olds[row] for row in rows], [news[column] for column in columns]
            found += (
                self._best_pairs(ours, theirs)
                if 2 < len(rows) + len(columns) <= _MOST_RANKED
                else zip(ours, theirs, strict=False)
            )
        fresh = [(old, new) for old, new in found if old not in self._paired or new not in self._paired]
        return [pair for pair in fresh if not self._pairing.are_other_weights(*pair)]

    def _best_pairs(self, olds: list[Constant], news: list[Constant]) -> list[tuple[Constant, Constant]]:
        alike: Any = None
        if self._pairing.fingerprints.read_large:
            from protodump.compare.pairing.likeness import correlations

            alike = correlations([each.tensor for each in olds], [each.tensor for each in news])
        exits = [{self._pairing.forward[v] for v in _exits(each, self._pairing.forward)} for each in olds]
        new_exits = [_exits(each, self._pairing.backward) for each in news]
        ranked = []
        for row, old in enumerate(olds):
            for column, new in enumerate(news):
                likeness = 0.0 if alike is None else abs(float(alike[row, column]))
                is_namesake, feeds_the_same = (
                    old.name in new.name or new.name in old.name,
                    exits[row] == new_exits[column],
                )
                # Among many of one size, the best candidate may still be a stranger.
                if likeness > _LIKELY or is_namesake or (feeds_the_same and len(olds) + len(news) <= _FEW):
                    ranked.append((-2 * likeness - feeds_the_same - is_namesake / 2, row, column))
        found: dict[Constant, Constant] = {}
        for _, row, column in sorted(ranked):
            if olds[row] not in found and news[column] not in found.values():
                found[olds[row]] = news[column]
        return list(found.items())

    def compare(self, rewrites: list[Rewrite], edits: list[Edit]) -> None:
        """Added and removed tensors join the edit of the rewrite that uses them."""
        findings, pairing = self._findings, self._pairing
        sizes = [old.tensor.nominal_bytes for old, _ in self._pairs]
        progress.begin("Comparing weights", sum(sizes) + sum(t.nominal_bytes for t in pairing.old.model.variables))
        partners = Counter(constant for pair in self._pairs for constant in pair)
        for ((old, new), sites), size in zip(self._pairs.items(), sizes, strict=True):
            done = progress.done
            subject = _subject(old, new, sites or self._users(old, new))
            is_setting = "setting" in (pairing.old.role(old), pairing.new.role(new))
            compare_tensors(findings, subject, old.tensor, new.tensor, is_setting)
            compare_holders(findings, subject, old, new)
            # One shared constant against equal copies is storage, names and all.
            if partners[old] == partners[new] == 1:
                if old.name != new.name:
                    rename(findings, subject, old.name, new.name)
                elif old.node and new.node and old.node.name != new.node.name:
                    rename(findings, subject, old.node.name, new.node.name, "node name")
                elif old.value_name != new.value_name:
                    rename(findings, subject, old.value_name, new.value_name, "value name")
            progress.done = done + size
        self._list_unpaired(rewrites, edits)

    def _users(self, old: Constant, new: Constant) -> list[Site]:
        """For two that share no input of a paired node: each side's users that lost or gained it."""
        forward, backward = self._pairing.forward, self._pairing.backward
        olds = [(user, forward.get(user), slot) for user, slot in old.uses]
        news = [(backward.get(user), user, slot) for user, slot in new.uses]
        # The old side first: after quantization, its user is the node that people know.
        return list(dict.fromkeys([*olds, *news]))

    def _list_unpaired(self, rewrites: list[Rewrite], edits: list[Edit]) -> None:
        edit_of: dict[Constant, Edit] = {}
        for rewrite, edit in zip(rewrites, edits, strict=True):
            edit_of |= {each: edit for each in (*rewrite.old_constants, *rewrite.new_constants) if each not in edit_of}
        for side, kind in enumerate(("removed", "added")):
            for pair in self._pairing.flows:
                for constant in sorted(pair[side].constants, key=lambda each: each.name):
                    if constant not in self._paired:
                        users = [
                            (user, None, slot) if side == 0 else (None, user, slot) for user, slot in constant.uses
                        ]
                        subject = _subject(constant, None, users) if side == 0 else _subject(None, constant, users)
                        change = report_unpaired(self._findings, kind, subject, constant.tensor)
                        if constant in edit_of:
                            edit_of[constant].changes.append(change)


def _proper_weights(side: Side, constants: list[Constant]) -> list[Constant]:
    """Without scales and zero points, which can have the shape of a bias."""
    weights = [each for each in constants if side.role(each) == "weight"]
    found = [side.dialect.quantization(each) for each in weights]
    parameters = {tensor for each in found if each for tensor in (each.scale, each.zero_point)}
    return [each for each in weights if each.tensor not in parameters and each.tensor.shape]


def _exits(constant: Constant, paired: dict[Vertex, Vertex]) -> set[Vertex]:
    """The first paired vertices that the constant's value reaches."""
    exits, seen, pending = set[Vertex](), set[Vertex](), [user for user, _ in constant.uses]
    while pending and len(seen) < _MOST_RANKED:
        vertex = pending.pop()
        if vertex in paired:
            exits.add(vertex)
        elif vertex not in seen:
            seen.add(vertex)
            pending += [user for user, _ in vertex.uses]
    return exits


def _subject(old: Constant | None, new: Constant | None, users: Sequence[Site]) -> Subject:
    either = new or old
    assert either is not None
    used_by = [
        {"name": user.name, "op": user.op, "input": slot}
        for before, after, slot in users
        if (user := after or before) is not None and user.kind != "input"
    ]
    things = [None if each is None else {"name": each.name} for each in (old, new)]
    sites = [(before, after) for before, after, _ in users]
    tensors = old.tensor if old else None, new.tensor if new else None
    return Subject("tensor", either.flow.path, things[0], things[1], sites, (old, new), used_by, tensors)
