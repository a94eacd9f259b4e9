"""Find the unchanged models that a changed side file belongs to.

    models/net.onnx         unchanged, and names weights/w.bin
    models/weights/w.bin    changed, so net.onnx is compared

A model can name only files at or below its own folder, and each model that is asked costs a read.
"""

import posixpath

from protodump.base.errors import Unreadable
from protodump.batch.models import Models, Opened
from protodump.readers import registry

Owners = dict[str, set[str]]  # by a model's path, its changed side files


def find_owners(models: Models, changed: set[str], unchanged: set[str]) -> Owners:
    candidates = {path for path in changed if not registry.is_surely_a_model(path)}
    likely = {path for path in unchanged if registry.is_named_as_model(path)}
    owners = _owners_among(models, likely, candidates)
    # A model may have any name. The others are asked only about binary files that nothing has claimed.
    folders_of_others = {posixpath.dirname(path) for path in unchanged - likely}
    unclaimed = candidates.intersection(models.files).difference(*owners.values())
    strays = {path for path in unclaimed if folders_of_others & _folders_above(path) and may_be_side_file(models, path)}
    return owners | _owners_among(models, unchanged - likely, strays)


def may_be_side_file(models: Models, path: str) -> bool:
    return registry.is_named_as_side_file(path) or models.look_at(path).is_unknown_binary


def _folders_above(path: str) -> set[str]:
    steps = path.split("/")
    return {"/".join(steps[:depth]) for depth in range(len(steps))}


def _owners_among(models: Models, paths: set[str], changed: set[str]) -> Owners:
    below: dict[str, set[str]] = {}
    for path in changed:
        for folder in _folders_above(path):
            below.setdefault(folder, set()).add(path)
    owners: Owners = {}
    for path in sorted(paths):
        within_reach = below.get(posixpath.dirname(path))
        if within_reach and (claimed := _claimed(path, models.look_at(path), within_reach)):
            owners[path] = claimed
        else:
            models.forget(path)
    return owners


def _claimed(path: str, opened: Opened, changed: set[str]) -> set[str]:
    if opened.model:
        return changed & opened.side_paths(path)
    if opened.is_no_model or not registry.is_named_as_model(path):
        return set()
    # It cannot say which files are its own, so it must be reported.
    return {each for each in changed if isinstance(opened.outcome, Unreadable) or each.startswith(path)}
