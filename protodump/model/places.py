"""Say many places in few words: `/layers.{0..3}/{qkv,proj}/MatMul`."""

import re

_NUMBER = re.compile(r"(?<![0-9])(0|[1-9][0-9]{0,8})(?![0-9])")
_MOST_FOLDED = 2000
_MOST_ALTERNATIVES = 8


def shared_start(texts: list[str]) -> str:
    low, high = min(texts), max(texts)
    return low[: next((at for at, letter in enumerate(low) if letter != high[at]), len(low))]


def fold(names: list[str]) -> list[str]:
    """Patterns that expand, as in a shell, to exactly these names."""
    names = list(dict.fromkeys(names))
    if len(names) > _MOST_FOLDED:
        return names
    rows = [tuple(_NUMBER.split(name)) for name in names]
    for position in range(1, min(max(map(len, rows), default=0), 16), 2):
        rows = _merge_numbers(rows, position)
    return _merge_words(["".join(row) for row in rows])


def _merge_numbers(rows: list[tuple[str, ...]], position: int) -> list[tuple[str, ...]]:
    groups: dict[tuple[tuple[str, ...], tuple[str, ...]], list[int]] = {}
    for row in rows:
        numbers = groups.setdefault((row[:position], row[position + 1 :]), [])
        numbers += map(int, row[position : position + 1])
    return [(*before, _ranges(numbers), *after) if numbers else before for (before, after), numbers in groups.items()]


def _ranges(numbers: list[int]) -> str:
    ordered = sorted(numbers)
    if len(ordered) == 1:
        return str(ordered[0])
    if len(ordered) > 2 and ordered[-1] - ordered[0] == len(ordered) - 1:
        return f"{{{ordered[0]}..{ordered[-1]}}}"
    return "{" + ",".join(map(str, ordered)) + "}"


def _merge_words(patterns: list[str]) -> list[str]:
    """Those that share their start, up to a separator, share braces for the part in which they differ."""
    groups: dict[str, list[str]] = {}
    for pattern in patterns:
        start = re.match(r"[^{]*\{[^}]*\}[^/{]*/|/?[^/{]*/", pattern)
        groups.setdefault(start[0] if start else pattern, []).append(pattern)
    merged = []
    for group in groups.values():
        head = _whole_steps(shared_start(group))
        rests = [pattern[len(head) :] for pattern in group]
        tail = _whole_steps(shared_start([rest[::-1] for rest in rests]))[::-1]
        middles = [rest[: len(rest) - len(tail)] for rest in rests]
        is_worthwhile = 1 < len(group) <= _MOST_ALTERNATIVES and len(head + tail) > 3
        merged += [f"{head}{{{','.join(middles)}}}{tail}"] if is_worthwhile else group
    return merged


def _whole_steps(shared: str) -> str:
    return shared[: shared.rfind("/") + 1]
