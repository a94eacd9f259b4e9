"""Which models two folders hold."""

from typing import NamedTuple

from protodump.batch.models import Models
from protodump.readers import registry


class Job(NamedTuple):
    """A model's path on each side; None where it is absent."""

    old: str | None
    new: str | None


def folder_jobs(old: Models, new: Models) -> list[Job]:
    olds, news = set(old.paths.values()), set(new.paths.values())
    return [Job(path if path in olds else None, path if path in news else None) for path in sorted(olds | news)]


def is_one_model(folder: Models) -> bool:
    """Whether a folder stands for one model and holds no other, which a diff of that one would pass over."""
    names = [path for path in folder.files if "/" not in path]
    main_files = [name for _, rule in registry.folder_rules() if (name := rule.main_file(names)) is not None]
    if not main_files:
        return False
    # A format or a schema that was chosen for the model says nothing of the files around it.
    is_chosen = folder.choices.format or folder.choices.message_class
    others = Models(folder.tree) if is_chosen else folder
    other_paths = sorted(set(folder.paths.values()) - {".", main_files[0]})
    return all(registry.is_named_as_side_file(path) or others.look_at(path).is_no_model for path in other_paths)
