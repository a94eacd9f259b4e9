"""Find the models that were renamed and edited at once, where git sees only two unrelated pointers."""

import posixpath
from collections import Counter

from protodump.batch.discovery import Job
from protodump.batch.models import Models
from protodump.readers import registry

# Git asks as much of a file that it can read.
_LEAST_LIKENESS = 0.5
_MOST_CANDIDATES = 50

_Traits = Counter[object]


def with_hidden_renames(jobs: list[Job], old: Models, new: Models) -> list[Job]:
    removed = [job.old for job in jobs if job.old and not job.new and registry.is_named_as_model(job.old)]
    added = [job.new for job in jobs if job.new and not job.old and registry.is_named_as_model(job.new)]
    if not (0 < len(removed) <= _MOST_CANDIDATES and 0 < len(added) <= _MOST_CANDIDATES):
        return jobs
    olds = {path: traits for path in removed if (traits := _traits(old, path))}
    news = {path: traits for path in added if olds and (traits := _traits(new, path))}
    scores = {(a, b): (_likeness(olds[a], news[b]), _shared_start(a, b)) for a in olds for b in news}
    moved_from: dict[str, str] = {}
    for before, after in sorted(scores, key=scores.__getitem__, reverse=True):
        if (
            scores[before, after][0] >= _LEAST_LIKENESS
            and after not in moved_from
            and before not in moved_from.values()
        ):
            moved_from[after] = before
    kept = (job for job in jobs if job.new or job.old not in moved_from.values())
    return [job._replace(old=moved_from.get(job.new or "", job.old)) for job in kept]


def _traits(models: Models, path: str) -> _Traits | None:
    opened = models.look_at(path)
    if opened.model is None or opened.blob is None or not opened.blob.is_behind_pointer:
        return None
    model = opened.model
    shapes = (tuple(sorted(tensor.shape)) for _, tensor in model.tensors())
    return Counter((model.dialect.name, each) for each in (*(node.full_op for node in model.nodes()), *shapes))


def _likeness(old: _Traits, new: _Traits) -> float:
    return 2 * (old & new).total() / (old.total() + new.total())


def _shared_start(old: str, new: str) -> int:
    return len(posixpath.commonprefix([old, new]))
