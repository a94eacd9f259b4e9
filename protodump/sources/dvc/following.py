"""Whether a tree has DVC pointers. Most have none, and then nothing more of DVC is imported."""

from protodump.sources.source import Tree


def with_dvc(tree: Tree) -> Tree:
    pointers = [path for path in tree.files() if path.endswith(".dvc") or path.rpartition("/")[2] == "dvc.lock"]
    if not pointers:
        return tree
    from protodump.sources.dvc.tree import DvcTree

    return DvcTree(tree, pointers)
