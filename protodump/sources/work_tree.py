"""The tracked files of a repository, as they are on disk."""

import os
from functools import cached_property

from protodump.sources import git
from protodump.sources.disk import DiskTree, from_path
from protodump.sources.revisions import GitTree, closed_submodule
from protodump.sources.source import Source


class WorkTree(DiskTree):
    @cached_property
    def _tracked(self) -> dict[str, bool]:
        """For each path, whether a sparse checkout has left it out."""
        rows = git.records("ls-files", "-t", "-z", cwd=self.root)
        return {row[2:]: row[0] == "S" and not os.path.lexists(os.path.join(self.root, row[2:])) for row in rows}

    def files(self) -> list[str]:
        return [
            path for path, is_away in self._tracked.items() if is_away or os.path.isfile(os.path.join(self.root, path))
        ]

    @cached_property
    def _submodules(self) -> list[str]:
        return [
            path
            for path in GitTree(self.root, None, "").closed_folders()
            if os.path.lexists(os.path.join(self.root, path))
        ]

    def label(self, path: str) -> str:
        return path

    @property
    def title(self) -> str:
        return "the work tree"

    def closed_folders(self) -> list[str]:
        return self._submodules

    def source(self, path: str) -> Source:
        full = os.path.join(self.root, path)
        if path in self._submodules:
            raise closed_submodule(path)
        if not os.path.lexists(full) and any(self._tracked.values()):
            return GitTree(self.root, None, "").source(path)
        return from_path(full, path)
