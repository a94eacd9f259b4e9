"""In a file of weights, the names are the interface, since loaders go by them."""

from protodump.analysis.analysis import Analysis
from protodump.analysis.layers import Path, text_of
from protodump.analysis.weights import Weight
from protodump.compare.changes import Change, Kind, Subject
from protodump.compare.pairing.result import Pairing
from protodump.model.categories import Category


def as_interface(changes: list[Change]) -> None:
    for change in (each for each in changes if each.subject == Subject.TENSOR):
        if change.kind != Kind.CHANGED:
            change.category, change.breaking = Category.INTERFACE, change.kind != Kind.ADDED
        elif change.category == Category.SHAPE:
            change.breaking = True


def name_whole_layers(pairing: Pairing, changes: list[Change]) -> None:
    """A tensor that comes or goes with all of its layer is known by that layer."""
    kept = [_layers(side, {pair[at] for pair in pairing.weights}) for at, side in enumerate((pairing.old, pairing.new))]
    for change in (each for each in changes if each.subject == Subject.TENSOR and each.is_added_or_removed):
        path, staying = change.paths[0], kept[change.kind == Kind.ADDED]
        whole = next((path[:depth] for depth in range(1, len(path) + 1) if path[:depth] not in staying), ())
        change.label = text_of(whole) or change.label


def _layers(side: Analysis, weights: set[Weight]) -> set[Path]:
    paths = {side.layers.of_weight(each) for each in weights}
    return {path[:depth] for path in paths for depth in range(1, len(path) + 1)}
