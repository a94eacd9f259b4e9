"""A weight's contents may fit in an order of axes that is wrong for it. This finds the order that has a reason.

In a graph, the op that uses a weight says what its axes are. A checkpoint does not say, so a square weight is taken to
lie as its oblong siblings do. Importing this module imports NumPy.
"""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from protodump.analysis.graph.layers import Path, parts_of
from protodump.analysis.weights.form import Form
from protodump.compare.weights.across_formats.axes import IN, OUT, Axes, AxisRoles, AxisUse, Habit, of_long_axes
from protodump.compare.weights.across_formats.inventory import Inventory
from protodump.compare.weights.across_formats.settled import Doubt, Settled
from protodump.compare.weights.lining_up import in_order, order_of
from protodump.compare.weights.links import RELATED, Link
from protodump.model.types import Sizes

_UNKNOWN = "it is stored with its axes in another order, and it is not known whether that is right; --run can tell"


class _Undecided(NamedTuple):
    """A link of which one side's axes are known, and the other side is a checkpoint's."""

    stored: Form  # the checkpoint's
    orders: dict[Habit, Sizes]  # for each habit that its shape allows


def the_right_way(old: Inventory, new: Inventory, links: list[Link[Form]]) -> Settled:
    """Each link with its axes as they should lie."""
    search, settled = _WayFinder(old, new, links), Settled([], [])
    for link in links:
        if len(link.old_values.shape) < 2 or order_of(link) is None:
            settled.links.append(link)
        elif (order := search.order_for(link)) is not None:
            settled.links.append(_laid(link, order))
        else:
            settled.links.append(link)
            if link.order and link.distance <= RELATED and _could_lie_otherwise(link):
                settled.doubts.append(Doubt("new", link.new.weight, _UNKNOWN))
    return settled


def _could_lie_otherwise(link: Link[Form]) -> bool:
    return len(set(link.old_values.shape)) < len(link.old_values.shape)


def _laid(link: Link[Form], order: Sizes) -> Link[Form]:
    right = in_order(link.old, link.new, order)
    if right is None or right.order == link.order:
        return link
    if link.distance > RELATED:
        return right
    found = order_of(link) or order
    if len(order) == 2:
        return replace(
            right, mistake="transposed the wrong way for its op" if link.order else "not transposed as its op needs"
        )
    swapped = sorted(axis for axis, (one, other) in enumerate(zip(found, order, strict=True)) if one != other)
    return replace(
        right, mistake=f"transposed: its axes {', '.join(map(str, swapped[:-1]))} and {swapped[-1]} are swapped"
    )


def _order(old: AxisRoles, new: AxisRoles) -> Sizes | None:
    return tuple(map(old.index, new)) if sorted(old) == sorted(new) else None


def _kind(form: Form) -> tuple[str, int]:
    """Weights of one kind are stored by one habit, if they lie near each other."""
    last = parts_of(form.weight.name.partition("/.")[0])[-1]
    return last.rstrip("0123456789"), len(form.weight.real_shape)


def _habit_by_name(form: Form) -> Habit | None:
    last = _kind(form)[0]
    if "kernel" in last:
        return Habit.KERAS
    return Habit.PYTORCH if "weight" in last else None


class _WayFinder:
    def __init__(self, old: Inventory, new: Inventory, links: list[Link[Form]]) -> None:
        self._old, self._new = old, new
        self._open = {link: found for link in links if len(link.old_values.shape) > 1 and (found := self._opened(link))}
        # For each layer, and kind or none: the habits of the weights within it that can lie in only one way.
        self._habits: dict[tuple[Path, object], Counter[frozenset[Habit]]] = {}
        for link, (stored, orders) in self._open.items():
            is_forced = len(set(orders.values())) == 1 and len(orders) < len(Habit)
            if is_forced and order_of(link) in orders.values() and link.distance <= RELATED:
                path = parts_of(stored.weight.name)
                for depth in range(len(path)):
                    for kind in (_kind(stored), None):
                        self._habits.setdefault((path[:depth], kind), Counter())[frozenset(orders)] += 1

    def order_for(self, link: Link[Form]) -> Sizes | None:
        """None if nothing says."""
        if link in self._open:
            return self._by_habit(link, *self._open[link])
        old, new = self._old.axes_of(link.old), self._new.axes_of(link.new)
        if old and new and (old.use is AxisUse.LOOKUP) == (new.use is AxisUse.LOOKUP):
            return _order(
                of_long_axes(old.roles, link.old.values.shape), of_long_axes(new.roles, link.new.values.shape)
            )
        is_one_name = link.old.weight.name == link.new.weight.name
        if is_one_name and link.old.weight.constant is link.new.weight.constant is None:
            return tuple(range(len(link.old_values.shape)))
        return None

    def _opened(self, link: Link[Form]) -> _Undecided | None:
        old, new = link.old, link.new
        if old.weight.constant and new.weight.constant:
            return None
        if old.weight.constant is None and new.weight.constant is None:
            if old.weight.name == new.weight.name:
                return None
            # Any reading of one checkpoint's axes will do, as long as it is the same for its siblings.
            rank = len(old.values.shape)
            axes: Axes | None = Axes(
                AxisUse.PRODUCT, (_habit_by_name(old) or Habit.PYTORCH).roles(AxisUse.PRODUCT, tuple(range(rank - 2)))
            )
            known, stored = old, new
        elif old.weight.constant:
            known, stored, axes = old, new, self._old.axes_of(old)
        else:
            known, stored, axes = new, old, self._new.axes_of(new)
        if axes is None:
            return None
        orders = {}
        for habit, roles in _fitting_habits(axes, known.values.shape, stored.values.shape).items():
            both = of_long_axes(axes.roles, known.values.shape), roles
            if order := _order(*both) if known is old else _order(*reversed(both)):
                orders[habit] = order
        return _Undecided(stored, orders) if orders else None

    def _by_habit(self, link: Link[Form], stored: Form, orders: dict[Habit, Sizes]) -> Sizes | None:
        if len(set(orders.values())) == 1:
            return next(iter(orders.values()))
        if order := self._as_siblings(stored, orders, _kind(stored)):
            return order
        by_name = _habit_by_name(stored)
        as_others = self._as_siblings(stored, orders, None)
        if by_name:
            return orders.get(by_name) or as_others
        # It may be a bare parameter, which its model multiplies by in whichever way it likes.
        is_untouched = link.order is None and link.old.weight.name == link.new.weight.name
        return order_of(link) if is_untouched or as_others == order_of(link) else as_others

    def _as_siblings(self, stored: Form, orders: dict[Habit, Sizes], kind: object) -> Sizes | None:
        path = parts_of(stored.weight.name)
        for depth in reversed(range(len(path))):
            votes = Counter[Sizes]()
            for habits, count in self._habits.get((path[:depth], kind), Counter()).items():
                allowed = [orders[habit] for habit in Habit if habit in habits and habit in orders]
                votes.update(dict.fromkeys(allowed[:1], count))
            if votes:
                return votes.most_common(1)[0][0]
        return None


def _fitting_habits(axes: Axes, known: Sizes, stored: Sizes) -> dict[Habit, AxisRoles]:
    """The habits by which a checkpoint would give that weight this shape, each with the roles of its long axes."""
    sizes = dict(zip(axes.roles, known, strict=True))
    window = tuple(sorted(role for role in axes.roles if role not in (IN, OUT)))
    exact, loose = {}, {}
    for habit in Habit:
        roles = habit.roles(axes.use, window)
        shape = tuple(sizes.get(role, 1) for role in roles)
        if shape == stored:
            exact[habit] = of_long_axes(roles, shape)
        elif [size for size in shape if size != 1] == [size for size in stored if size != 1]:
            loose[habit] = of_long_axes(roles, shape)
    return exact or loose
