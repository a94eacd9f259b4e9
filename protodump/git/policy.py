"""The policy file as a revision has it."""

import os

from protodump.base.errors import ProtodumpError
from protodump.compare.policy.file import Config
from protodump.compare.policy.file_lookup import FILE_NAMES, find_config, searched_folders
from protodump.git.sides import TreePair, path_in
from protodump.sources.source import Tree


def config_of(tree: Tree, chosen: str | None) -> Config:
    files = set(tree.files())
    return find_config(chosen, lambda path: tree.source(own) if (own := path_in(tree, path)) in files else None)


def changed_policy_files(sides: TreePair, changed: set[str], chosen: str | None) -> list[str]:
    """Those that changed, if the two sides' policies then differ. Most edits of pyproject.toml leave them alike."""
    candidates = [os.path.join(folder, name) for folder in searched_folders() for name in FILE_NAMES]
    paths = sorted(changed.intersection(path_in(sides.old, path) for path in ([chosen] if chosen else candidates)))
    if not paths:
        return []
    try:
        old, new = (config_of(tree, chosen) for tree in (sides.old, sides.new))
    except ProtodumpError:
        return paths
    return (
        paths
        if (old.base, old.overrides) != (new.base, new.overrides) or (old.overrides and old.folder != new.folder)
        else []
    )
