"""The models of one tree. Several steps ask what a file is, and each file is opened and loaded once for all."""

import posixpath
from functools import cached_property
from typing import NamedTuple

from protodump.base.errors import ModelOrData, NotAModel, ProtodumpError, UnreadFormat, Unresolved
from protodump.model.blob import Blob
from protodump.model.graph import Model
from protodump.readers import registry
from protodump.readers.detection import file_names
from protodump.readers.load import load
from protodump.readers.model_folders import belonging, layout
from protodump.readers.request import Choices
from protodump.sources.source import BrokenLink, Source, Tree
from protodump.sources.text import looks_like_text

# Not worth a look inside, which under git costs a process or a download.
_NEVER_MODELS = """.c .cc .cfg .cpp .css .csv .gif .go .h .html .ini .ipynb .java .jpeg .jpg .js .lock .md .mp3
.mp4 .parquet .pdf .png .proto .py .pyc .rs .rst .sh .svg .toml .ts .tsv .wav .yaml .yml"""
_NEVER_MODEL_SUFFIXES = tuple(_NEVER_MODELS.split())
# A file from git may hold a descriptor, of which a process has few.
_MOST_REMEMBERED = 100


def _is_never_a_model(path: str) -> bool:
    if path.lower().endswith((".gz", ".zip")):
        return not (file_names.suggests_model(path) or registry.is_named_as_model(path))
    return path.lower().endswith(_NEVER_MODEL_SUFFIXES)


def model_paths(files: list[str]) -> dict[str, str]:
    """For each file that may belong to a model, that model's path: its own, or that of a model that is a folder."""
    found: dict[str, str] = {}
    for _, rule in registry.folder_rules():
        taken = set(found.values())
        members = {path: folder or "." for path, folder in rule.members(files).items()}
        found = {path: folder for path, folder in members.items() if folder not in taken} | found
    alone = {path: path for path in files if not _is_never_a_model(path)}
    alone |= registry.first_parts(files) | layout.shards_by_index(files)
    for path, folder in _model_folders(files).items():
        # A trainer's log is no run of its own.
        if _is_part_of_folder(path) and (path not in found or belonging.is_log(path)):
            found[path] = folder or "."
    return alone | found


def _model_folders(files: list[str]) -> dict[str, str]:
    return belonging.folders_of(files, registry.is_named_as_model)


def _is_part_of_folder(path: str) -> bool:
    """By its name. Any other file is a part too, if it turns out to be no model and to belong to none."""
    return belonging.is_known(path) or _is_never_a_model(path)


class Opened(NamedTuple):
    source: Source | None  # None if it could not even be opened
    outcome: Model | ProtodumpError

    @property
    def model(self) -> Model | None:
        return self.outcome if isinstance(self.outcome, Model) else None

    @property
    def blob(self) -> Blob | None:
        return self.source.blob if self.source else None

    @property
    def is_no_model(self) -> bool:
        return isinstance(self.outcome, NotAModel)

    @property
    def is_unseen(self) -> bool:
        """It is a model or may hold some, and protodump cannot look inside."""
        return isinstance(self.outcome, UnreadFormat | Unresolved)

    @property
    def may_be_data(self) -> bool:
        return isinstance(self.outcome, ModelOrData)

    @property
    def is_unknown_binary(self) -> bool:
        """Such a file may hold some model's weights, whatever its name."""
        return self.is_no_model and self.blob is not None and not looks_like_text(self.blob)

    def side_paths(self, path: str) -> frozenset[str]:
        folder = posixpath.dirname(path) if self.blob else path
        names = self.model.side_files if self.model else ()
        return frozenset(posixpath.normpath(posixpath.join(folder, name)) for name in names)


class Models:
    def __init__(self, tree: Tree, choices: Choices | None = None) -> None:
        self.tree, self.choices = tree, choices or Choices()
        self._remembered: dict[str, Opened] = {}

    @cached_property
    def files(self) -> list[str]:
        return self.tree.files()

    @cached_property
    def paths(self) -> dict[str, str]:
        return model_paths(self.files) | {path: path for path in self.tree.closed_folders()}

    @cached_property
    def folders(self) -> dict[str, str]:
        """For each file that lies in a model's folder, that folder."""
        return _model_folders(self.files)

    @cached_property
    def _by_folder(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path, folder in self.folders.items():
            found.setdefault(folder or ".", []).append(path)
        return found

    @cached_property
    def _with_weights(self) -> set[str]:
        return {model for path, model in self.paths.items() if not _is_part_of_folder(path)}

    def _choices_for(self, path: str) -> Choices:
        inside = self._by_folder.get(path)
        if inside is None:
            return self.choices
        own = [file for file in inside if self.paths[file] == path]
        loose = {file: self.look_at(file) for file in inside if self._may_be_no_model(file)}
        spare = {file for file, opened in loose.items() if opened.is_no_model and not opened.is_unseen}
        if any(not file.endswith(".json") for file in spare):
            for other in sorted({self.paths[file] for file in inside} - spare - {path}):
                spare -= self.look_at(other).side_paths(other)
        own_files = tuple(posixpath.relpath(file, path) for file in (*own, *sorted(spare)))
        return self.choices._replace(own_files=own_files, is_only_folder=path not in self._with_weights)

    def _may_be_no_model(self, path: str) -> bool:
        return self.paths[path] == path and not (
            registry.is_surely_a_model(path) or registry.is_named_as_side_file(path)
        )

    def look_at(self, path: str) -> Opened:
        """For a file that may be asked for again."""
        self._remembered[path] = opened = self.take(path)
        if len(self._remembered) > _MOST_REMEMBERED:
            self.forget(next(iter(self._remembered)))
        return opened

    def forget(self, path: str) -> None:
        self._remembered.pop(path, None)

    def take(self, path: str) -> Opened:
        """For its last use."""
        if path in self._remembered:
            return self._remembered.pop(path)
        source = None
        try:
            source = self.tree.source(path)
            return Opened(source, load(source, self._choices_for(path)))
        except BrokenLink as error:
            # A link that is named as a model must not change unnoticed, wherever it leads.
            return Opened(None, error if registry.is_named_as_model(path) else NotAModel(str(error)))
        except ProtodumpError as error:
            return Opened(source, error)


def have_equal_bytes(old: Opened, new: Opened) -> bool:
    """False where that cannot be known."""
    identities = [each.outcome.identity for each in (old, new) if isinstance(each.outcome, Unresolved)]
    if identities:
        return len(identities) == 2 and identities[0] is not None and identities[0] == identities[1]
    if old.blob is None or new.blob is None or old.blob.size != new.blob.size:
        return False
    if old.blob.identity and old.blob.identity == new.blob.identity:
        return True
    return all(before == after for before, after in zip(old.blob.chunks(), new.blob.chunks(), strict=True))
