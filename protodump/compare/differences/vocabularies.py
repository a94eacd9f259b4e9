"""How two tokenizers' long parts differ: their tokens, merges, scores and types."""

from typing import Any

from protodump.compare.deltas import ItemsChanged

_MOST_VALUES = 100


def tokens_changed(old: dict[int, str], new: dict[int, str]) -> ItemsChanged:
    lost = {token: at for at, token in sorted(old.items()) if new.get(at) != token}
    gained = {token: at for at, token in sorted(new.items()) if old.get(at) != token}
    moved = [[token, at, gained[token]] for token, at in lost.items() if token in gained]
    return ItemsChanged(
        lengths=[len(old), len(new)],
        changed=len(moved),
        first_at=next((at for token, at in lost.items() if token in gained), None),
        added_items=[token for token in gained if token not in lost],
        removed_items=[token for token in lost if token not in gained],
        changed_items=moved,
    )


def merges_changed(old: list[str], new: list[str]) -> ItemsChanged:
    """A merge has moved only if it is in another order among those that both have."""
    olds, news = set(old), set(new)
    kept_old, kept_new = [merge for merge in old if merge in news], [merge for merge in new if merge in olds]
    moved = [before for before, after in zip(kept_old, kept_new, strict=False) if before != after]
    return ItemsChanged(
        lengths=[len(old), len(new)],
        changed=len(moved),
        first_at=old.index(moved[0]) if moved else None,
        added_items=[merge for merge in new if merge not in olds],
        removed_items=[merge for merge in old if merge not in news],
    )


def values_changed(
    tokens: tuple[dict[int, str], dict[int, str]], old: dict[int, Any], new: dict[int, Any], usual: Any
) -> ItemsChanged | None:
    """Of a value that each token has, by id. A token that moved is followed to its new id."""
    if old == new and tokens[0] == tokens[1]:
        return None
    new_ids = {token: at for at, token in tokens[1].items()}
    differing = []
    for at, token in sorted(tokens[0].items()):
        new_id = at if tokens[1].get(at) == token else new_ids.get(token)
        if new_id is not None and old.get(at, usual) != new.get(new_id, usual):
            differing.append((at, [token, old.get(at, usual), new.get(new_id, usual)]))
    if not differing:
        return None
    return ItemsChanged(
        lengths=[len(tokens[0]), len(tokens[1])],
        changed=len(differing),
        first_at=differing[0][0],
        changed_items=[item for _, item in differing[:_MOST_VALUES]],
    )
