"""Named dimensions, and which of them were only renamed."""

from collections.abc import Callable

from protodump.analysis.summary.value_types import dims, map_dims, named_dims
from protodump.compare.differences.formulas import Respelling
from protodump.model.types import ValueType

TypePair = tuple[ValueType | None, ValueType | None]


class Symbols:
    def __init__(self, is_generated: Callable[[str], bool], ports: list[TypePair], inner: list[TypePair]) -> None:
        self.is_generated = is_generated
        self.renamed: dict[str, str] = {}
        self.respelled: list[tuple[str, str]] = []  # sizes of outputs that one side names and the other works out
        self._names: dict[str, str] = {}  # for the formula in each of those
        self._kept: set[str] = set()
        # The interface has the first say.
        self._learn(ports)
        self._learn(inner)

    def _learn(self, pairs: list[TypePair]) -> None:
        """A symbol is renamed when it is gone, and one that is new stands where it stood.

        Two that trade places are not: (batch, time) against (time, batch) is another layout.
        """
        old_names, new_names = named_dims([old for old, _ in pairs]), named_dims([new for _, new in pairs])
        self._kept |= {name for name in old_names & new_names if not self.is_generated(name)} - self.renamed.keys()
        taken = set(self.renamed.values())
        for old, new in dict.fromkeys(pairs):
            for before, after in zip(dims(old), dims(new), strict=False):
                is_named = isinstance(before, str) and isinstance(after, str)
                if is_named and not {before, after} & self._kept and before not in self.renamed and after not in taken:
                    self.renamed[str(before)] = str(after)
                    taken.add(str(after))

    def equate(self, respellings: list[Respelling]) -> None:
        self.respelled += [(found.old, found.new) for found in respellings]
        self._names |= {found.formula: found.name for found in respellings}

    def translate(self, old: ValueType | None) -> ValueType | None:
        return map_dims(old, lambda name: self.renamed.get(name, name)) if self.renamed else old

    def named(self, value_type: ValueType | None) -> ValueType | None:
        """With the name of a size in place of its formula."""
        return map_dims(value_type, lambda name: self._names.get(name, name)) if self._names else value_type

    def agree(self, old: ValueType | None, new: ValueType | None) -> bool:
        return self.named(self.translate(old)) == self.named(new)

    def without_generated(self, value_type: ValueType | None) -> ValueType | None:
        return map_dims(value_type, lambda name: None if self.is_generated(name) else name)
