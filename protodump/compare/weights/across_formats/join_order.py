"""The parts of a joined weight belong in an order: Q, K and V, or that of their names. This imports NumPy."""

import re

from protodump.analysis.graph.layers import parts_of
from protodump.analysis.weights.form import Form
from protodump.compare.weights.across_formats.inventory import Inventory
from protodump.compare.weights.across_formats.jobs import ATTENTION, job_by_name
from protodump.compare.weights.across_formats.settled import Doubt, Settled, with_form
from protodump.compare.weights.links import Link


def in_join_order(old: Inventory, new: Inventory, links: list[Link[Form]]) -> Settled:
    settled, seen = Settled([], []), set[Form]()
    joins: dict[tuple[Form, bool], list[Link[Form]]] = {}
    for link in links:
        stretch = link.old if link.old.whole else link.new
        # A copy of a part is linked with its stretch too.
        if stretch.whole and stretch not in seen:
            seen.add(stretch)
            joins.setdefault((stretch.whole, stretch is link.old), []).append(link)
        else:
            settled.links.append(link)
    for (whole, is_whole_old), own in joins.items():
        whole_side, part_side = (old, new) if is_whole_old else (new, old)
        parts = [link.new if is_whole_old else link.old for link in own]
        letters = [_attention_letter(part_side, part) for part in parts]
        wanted = _usual_order(part_side, parts, letters)
        user = whole_side.only_user(whole)
        is_fixed = user is not None and user.usage.joins_in_order
        is_recurrent = all(re.search("_(ih|hh)_l", part.weight.name) for part in parts)
        is_known = is_recurrent or (all(letters) and (is_fixed or whole.weight.constant is None))
        names = ", ".join(letters if all(letters) else [parts_of(part.weight.name)[-1] for part in parts[:4]])
        if parts == wanted:
            settled.links.extend(own)
        elif is_known and len({part.values.shape for part in parts}) == 1:
            mistake = f"joined in the order {names}"
            for link, part, right in zip(own, parts, wanted, strict=True):
                settled.links.append(link if part is right else with_form(link, not is_whole_old, right, mistake))
        else:
            settled.links.extend(own)
            reason = (
                f"it is joined in the order {names}, and it is not known which order its nodes expect; --run can tell"
            )
            settled.doubts.append(Doubt(whole_side.word, whole.weight, reason))
    return settled


def _attention_letter(side: Inventory, part: Form) -> str:
    job = job_by_name(side.names.get(part.weight, ""))
    return job if job in ATTENTION else ""


def _usual_order(side: Inventory, parts: list[Form], letters: list[str]) -> list[Form]:
    if all(letters) and len(set(letters)) == len(letters):
        return [part for letter in ATTENTION for part, own in zip(parts, letters, strict=True) if own == letter]
    users = {part: user for part in parts if (user := side.only_user(part))}
    if len(users) == len(parts):
        return sorted(parts, key=lambda part: users[part].order)
    return sorted(parts, key=lambda part: _name_order(part.weight.name))


def _name_order(name: str) -> tuple[bool, list[tuple[int, str]]]:
    """Numbers count as numbers. A recurrent layer has its forward direction first, and its input before its state."""
    words = re.split(r"([0-9]{1,9})", name.replace("_ih_", "_a_").replace("_hh_", "_b_"))
    return name.endswith("_reverse"), [(int(word), "") if at % 2 else (0, word) for at, word in enumerate(words)]
