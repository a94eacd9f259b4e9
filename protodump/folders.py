"""Compare many models: those of two folders, or of two revisions."""

import gc
import os
import posixpath
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from protodump.compare.run import compare
from protodump.config import Config
from protodump.errors import NotAModel, ProtodumpError
from protodump.model.graph import Model
from protodump.model.text import count_of, size_text
from protodump.progress import progress
from protodump.readers.load import is_event_file, load
from protodump.readers.request import Choices
from protodump.readers.sources import DiskFolder, Source, from_path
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
        return DiskFolder(self.root).files(deep=True)

    def source(self, path: str) -> Source:
        full = os.path.join(self.root, path)
        if os.path.exists(full) and not (os.path.isfile(full) or os.path.isdir(full)):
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
        if owners or is_event_file(path):
            found[path] = (owners[0] if owners else posixpath.dirname(path)) or "."
        elif not path.lower().endswith(NEVER_MODELS):
            found[path] = path
    return found


def folder_jobs(old: Tree, new: Tree) -> list[Job]:
    ours, theirs = (set(model_paths(tree.files()).values()) for tree in (old, new))
    return [Job(path if path in ours else None, path if path in theirs else None) for path in sorted(ours | theirs)]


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
            self._load(tree, each) if each else None for tree, each in zip((self.old, self.new), job, strict=True)
        ]
        models = [each for each in loaded if isinstance(each, Model)]
        errors = [each for each in loaded if isinstance(each, ProtodumpError)]
        sides = frozenset(side for model in models for side in side_paths(model, path))
        if not models and all(
            isinstance(each, NotAModel) or ("LFS" in str(each) and not is_named_as_model(path)) for each in errors
        ):
            return Outcome(None)
        policy = self.config.policy(
            *(os.path.join(tree.root, path) for tree in (self.old, self.new)), *self._as_named(path)
        )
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

    def _load(self, tree: Tree, path: str) -> Model | ProtodumpError:
        try:
            return load(tree.source(path), self.choices)
        except ProtodumpError as error:
            return error


def _presence_data(path: str, status: str) -> dict[str, object]:
    from protodump.reports.json_report import portable

    thing = {"name": portable(path)}
    old, new = (None, thing) if status == "added" else (thing, None)
    return {
        "changes": [{"category": "structure", "kind": status, "subject": "model", "graph": "", "old": old, "new": new}]
    }


def summary_of(model: Model) -> str:
    nodes, size = sum(1 for _ in model.nodes()), sum(tensor.nominal_bytes for _, tensor in model.tensors())
    return f"{model.format}, {count_of(nodes, 'node')}, {size_text(size)} of tensors"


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
    if min(cores, len(jobs)) < 2 or not hasattr(os, "fork"):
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
