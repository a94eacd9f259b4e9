"""Named dimensions, and which of them were only renamed."""

from collections.abc import Callable, Iterator

from protodump.model.types import Dim, ValueType

TypePair = tuple[ValueType | None, ValueType | None]


def dims(value_type: ValueType | None) -> Iterator[Dim]:
    while value_type is not None:
        yield from value_type.shape or ()
        value_type = value_type.element


def symbols(types: list[ValueType | None]) -> set[str]:
    return {dim for each in types for dim in dims(each) if isinstance(dim, str)}


def map_dims(value_type: ValueType | None, change: Callable[[str], Dim]) -> ValueType | None:
    if value_type is None or not any(isinstance(dim, str) for dim in dims(value_type)):
        return value_type
    shape = value_type.shape and tuple(change(dim) if isinstance(dim, str) else dim for dim in value_type.shape)
    return value_type._replace(shape=shape, element=map_dims(value_type.element, change))


class Symbols:
    def __init__(self, is_generated: Callable[[str], bool]) -> None:
        self.is_generated = is_generated
        self.renamed: dict[str, str] = {}
        self._kept: set[str] = set()

    def learn(self, pairs: list[TypePair]) -> None:
        """A symbol is renamed when it is gone, and one that is new stands where it stood.

        Two that trade places are not: (batch, time) against (time, batch) is another layout.
        """
        ours, theirs = symbols([old for old, _ in pairs]), symbols([new for _, new in pairs])
        self._kept |= {name for name in ours & theirs if not self.is_generated(name)} - self.renamed.keys()
        taken = set(self.renamed.values())
        for old, new in dict.fromkeys(pairs):
            for before, after in zip(dims(old), dims(new), strict=False):
                is_named = isinstance(before, str) and isinstance(after, str)
                if is_named and not {before, after} & self._kept and before not in self.renamed and after not in taken:
                    self.renamed[str(before)] = str(after)
                    taken.add(str(after))

    def translate(self, old: ValueType | None) -> ValueType | None:
        return map_dims(old, lambda name: self.renamed.get(name, name)) if self.renamed else old

    def without_generated(self, value_type: ValueType | None) -> ValueType | None:
        return map_dims(value_type, lambda name: None if self.is_generated(name) else name)
