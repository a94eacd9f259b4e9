"""Which models two folders hold."""

import posixpath
from typing import NamedTuple

from protodump.batch.models import Models, Opened
from protodump.readers import registry


class Job(NamedTuple):
    """A model's path on each side; None where it is absent."""

    old: str | None
    new: str | None
    is_named: bool = False  # by the user, so it is not passed over if it is no model
    has_changed_side_file: bool = False
    has_conflict: bool = False


def folder_jobs(old: Models, new: Models) -> list[Job]:
    olds, news = set(old.paths.values()), set(new.paths.values())
    # What lies in a folder that the other side cannot open is neither added nor removed.
    closed = {*old.tree.closed_folders(), *new.tree.closed_folders()}
    hidden = tuple("" if folder == "." else f"{folder}/" for folder in closed)
    paths = [path for path in sorted(olds | news) if path in closed or not path.startswith(hidden)]
    pairs = _snapshots_of(news - olds, old) | {b: a for a, b in _snapshots_of(olds - news, new).items()}
    jobs = [Job(path if path in olds else pairs.get(path), path if path in news else None) for path in paths]
    # A snapshot that both sides have is compared with itself too.
    jobs += [Job(before, after) for after, before in pairs.items() if after in olds]
    return [job for job in jobs if job.new or job.old not in pairs.values()]


def _snapshots_of(models: set[str], other: Models) -> dict[str, str]:
    """For m.onnx, the other side's m.snapshot.json, m.onnx.json or m.json, if that is a snapshot."""
    found: dict[str, str] = {}
    for model in sorted(models, key=lambda path: (not registry.is_surely_a_model(path), path)):
        stems = dict.fromkeys([model, posixpath.splitext(model)[0]])
        for name in (stem + suffix for stem in stems for suffix in (".snapshot.json", ".json")):
            if name in other.paths and name != model and name not in found.values():
                snapshot = other.look_at(name).model
                if snapshot and snapshot.snapshot_of:
                    found.setdefault(model, name)
    return found


def is_one_model(folder: Models) -> bool:
    """Whether a folder stands for one model and holds no other, which a diff of that one would pass over."""
    names = [path for path in folder.files if "/" not in path]
    main_files = [name for _, rule in registry.folder_rules() if (name := rule.main_file(names)) is not None]
    return bool(main_files) and holds_only_models(folder, {".", main_files[0]})


def holds_only_models(folder: Models, paths: set[str]) -> bool:
    """Whether it has no models but these."""
    # A format or a schema that was chosen for the model says nothing of the files around it.
    is_chosen = folder.choices.format or folder.choices.message_class
    others = Models(folder.tree) if is_chosen else folder
    other_paths = sorted(set(folder.paths.values()) - paths)
    return all(registry.is_named_as_side_file(path) or _is_nothing(others.look_at(path)) for path in other_paths)


def _is_nothing(opened: Opened) -> bool:
    return opened.is_no_model and not opened.is_unseen
