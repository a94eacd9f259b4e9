"""Compare many models: those of two folders, or of two revisions."""

import gc
import os
import posixpath
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from protodump.base import process
from protodump.base.errors import NotAModel, ProtodumpError
from protodump.base.progress import progress
from protodump.compare.run import compare
from protodump.config import Config
from protodump.model.graph import Model
from protodump.model.text import summary_of
from protodump.readers.load import is_event_file, is_side_file, load, main_file_name
from protodump.readers.request import Choices
from protodump.readers.sources import Source, from_path
from protodump.readers.text_forms import text_encoding
from protodump.reports.entries import Entry, ReportOptions, entry_of

MODEL_SUFFIXES = (
    ".onnx",
    ".onnxtxt",
    ".onnxtext",
    ".onnxjson",
    ".pb",
    ".pbtxt",
    ".txtpb",
    ".textproto",
    ".prototxt",
    ".meta",
    ".index",
    "_topo.txt",
)
# Not worth a look inside, which under git costs a process or a download.
_NEVER_MODELS = """.c .cc .cfg .cpp .css .csv .gif .go .gz .h .html .ini .ipynb .java .jpeg .jpg .js .lock .md .mp3
.mp4 .parquet .pdf .png .proto .py .pyc .rs .rst .sh .svg .toml .ts .tsv .wav .xml .yaml .yml .zip"""
NEVER_MODELS = tuple(_NEVER_MODELS.split())
_SAVED_MODELS = ("saved_model.pb", "saved_model.pbtxt")


class Tree:
    """All the files of one side, by paths that use `/`."""

    root = "."  # where those paths lie on disk, for the policy's patterns

    def files(self) -> list[str]:
        raise NotImplementedError

    def source(self, path: str) -> Source:
        raise NotImplementedError


class DiskTree(Tree):
    def __init__(self, root: str) -> None:
        self.root = root

    def files(self) -> list[str]:
        found: list[str] = []
        above: dict[str, frozenset[str]] = {self.root: frozenset()}
        for folder, inner, names in os.walk(self.root, followlinks=True):
            real = os.path.realpath(folder)
            # A link back up the tree would never end.
            is_loop = real in above[folder]
            inner[:] = [] if is_loop else [name for name in inner if name != ".git"]
            above |= {os.path.join(folder, name): above[folder] | {real} for name in inner}
            if not is_loop:
                found += [os.path.relpath(os.path.join(folder, name), self.root).replace(os.sep, "/") for name in names]
        return sorted(found)

    def source(self, path: str) -> Source:
        full = os.path.join(self.root, path)
        if not (os.path.isfile(full) or os.path.isdir(full) or (is_named_as_model(path) and not os.path.exists(full))):
            raise NotAModel(f"{full} is not a regular file")
        return from_path(os.path.normpath(full))


class Job(NamedTuple):
    old: str | None
    new: str | None


class Outcome(NamedTuple):
    entry: Entry | None
    side_files: frozenset[str] = frozenset()


def is_named_as_model(path: str) -> bool:
    return path.lower().endswith(MODEL_SUFFIXES) or is_event_file(path)


def model_paths(files: Iterable[str]) -> dict[str, str]:
    """For each file that may belong to a model, that model's path: its own, or a SavedModel's or run's folder."""
    files = list(files)
    saved = {posixpath.dirname(path) for path in files if posixpath.basename(path) in _SAVED_MODELS}
    found = {}
    for path in files:
        steps = path.split("/")
        owners = [
            "/".join(steps[:at])
            for at, step in enumerate(steps)
            if step in (*_SAVED_MODELS, "variables", "assets", "fingerprint.pb") and "/".join(steps[:at]) in saved
        ]
        if owners or (is_event_file(path) and posixpath.dirname(path) not in saved):
            found[path] = (owners[0] if owners else posixpath.dirname(path)) or "."
        elif not path.lower().endswith(NEVER_MODELS):
            found[path] = path
    return found


def folder_jobs(old: Tree, new: Tree) -> list[Job]:
    ours, theirs = (set(model_paths(tree.files()).values()) for tree in (old, new))
    return [Job(path if path in ours else None, path if path in theirs else None) for path in sorted(ours | theirs)]


def is_one_model(tree: Tree) -> bool:
    """Whether a folder stands for one model and holds no other, which a diff of that one would pass over."""
    files = tree.files()
    main = main_file_name([path for path in files if "/" not in path])
    if main is None:
        return False
    others = set(model_paths(files).values()) - {".", main}
    return all(is_side_file(path) or isinstance(try_load(tree, path), NotAModel) for path in sorted(others))


def try_load(tree: Tree, path: str, choices: Choices | None = None) -> Model | ProtodumpError:
    try:
        return load(tree.source(path), choices)
    except ProtodumpError as error:
        return error


def is_unknown_binary(tree: Tree, path: str) -> bool:
    """Such a file may hold some model's weights, whatever its name."""
    if not isinstance(try_load(tree, path), NotAModel):
        return False
    blob = tree.source(path).blob
    return blob is not None and text_encoding(blob) is None


def side_paths(model: Model, path: str) -> frozenset[str]:
    folder = (
        path
        if model.format in ("tf-saved-model", "tfevents") and not is_named_as_model(path)
        else posixpath.dirname(path)
    )
    return frozenset(posixpath.normpath(posixpath.join(folder, name)) for name in model.side_files)


@dataclass
class Batch:
    old: Tree
    new: Tree
    config: Config
    choices: Choices
    options: ReportOptions
    side_files: set[str] = field(default_factory=set)

    def run(self, jobs: list[Job]) -> list[Entry]:
        outcomes = _map(self._outcome, jobs)
        # A file that belongs to another model is reported with that model.
        self.side_files = {path for outcome in outcomes for path in outcome.side_files}
        return [each.entry for each in outcomes if each.entry is not None and each.entry.path not in self.side_files]

    def _outcome(self, job: Job) -> Outcome:
        path = job.new or job.old or ""
        title = f"{job.old} → {job.new}" if job.old and job.new and job.old != job.new else path
        loaded = [
            try_load(tree, each, self.choices) if each else None
            for tree, each in zip((self.old, self.new), job, strict=True)
        ]
        models = [each for each in loaded if isinstance(each, Model)]
        errors = [each for each in loaded if isinstance(each, ProtodumpError)]
        sides = frozenset(side for model in models for side in side_paths(model, path))
        if not models and (all(isinstance(each, NotAModel) for each in errors) or self._is_same_stranger(job)):
            return Outcome(None)
        policy = self.config.policy(os.path.join(self.new.root, path), *self._as_named(path))
        try:
            if errors:
                raise errors[-1]
            if len(models) == 2:
                return Outcome(entry_of(compare(models[0], models[1], policy), self.options, path, title), sides)
        except ProtodumpError as error:
            return Outcome(Entry(path, title, "error", "error", f"Error: {error}", problems=[str(error)]), sides)
        status = "added" if job.new else "removed"
        failing = {"structure"} if job.new else {"structure", "interface", "breaking"}
        verdict = "different" if failing & policy.fail_on - policy.ignore else "allowed"
        entry = Entry(path, title, status, verdict, f"{status.capitalize()}: {summary_of(models[0])}.")
        entry.data = _presence_data(path, status) if self.options.format == "json" else {}
        return Outcome(entry, sides)

    def _as_named(self, path: str) -> list[str]:
        """In a diff of two folders, a pattern may also start from the folders themselves."""
        return [os.path.join(self.config.folder, path)] if self.old.root != self.new.root else []

    def _is_same_stranger(self, job: Job) -> bool:
        """An LFS pointer could be to anything. It is passed over if nothing says "model" and it is unchanged."""
        if job.old is None or job.new is None or is_named_as_model(job.new):
            return False
        try:
            old, new = self.old.source(job.old).blob, self.new.source(job.new).blob
            if old is None or new is None or old.size != new.size:
                return False
            return (
                old.identity == new.identity
                if old.identity and new.identity
                else old.size < 1024 and old.whole() == new.whole()
            )
        except ProtodumpError:
            return False


def _presence_data(path: str, status: str) -> dict[str, object]:
    from protodump.reports.json_report import portable

    thing = {"name": portable(path)}
    old, new = (None, thing) if status == "added" else (thing, None)
    return {
        "changes": [{"category": "structure", "kind": status, "subject": "model", "graph": "", "old": old, "new": new}]
    }


_work: Callable[[Job], Outcome]


def _do(job: Job) -> Outcome:
    outcome = _work(job)
    # The command line turns the collector off, and graphs are full of cycles.
    gc.collect(0)
    return outcome


def _map(work: Callable[[Job], Outcome], jobs: list[Job]) -> list[Outcome]:
    """On every core where there is fork, which lets the workers inherit `work` as it is."""
    global _work
    _work = work
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if min(cores, len(jobs)) < 2 or not process.may_fork():
        return [_do(job) for job in jobs]
    import multiprocessing
    import signal
    from concurrent.futures import ProcessPoolExecutor
    from concurrent.futures.process import BrokenProcessPool

    context, outcomes = multiprocessing.get_context("fork"), []
    progress.begin("Comparing models", len(jobs))
    # Ctrl-C reaches the workers too, and should end them without a word.
    pool = ProcessPoolExecutor(min(cores, len(jobs)), context, signal.signal, (signal.SIGINT, signal.SIG_DFL))
    try:
        for outcome in pool.map(_do, jobs):
            outcomes.append(outcome)
            progress.advance()
    except BrokenProcessPool:
        raise ProtodumpError("a worker was killed, perhaps for want of memory; compare the models one by one") from None
    except BaseException:
        for worker in multiprocessing.active_children():
            worker.kill()
        raise
    pool.shutdown()
    return outcomes
