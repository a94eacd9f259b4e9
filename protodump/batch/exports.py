"""A folder of exports against a checkpoint's folder: each export is a conversion of that checkpoint."""

from dataclasses import replace
from functools import cached_property

from protodump.batch.discovery import Job, holds_only_models
from protodump.batch.models import Models, Opened
from protodump.model.graph import Model
from protodump.readers import registry

_ROOT = "."


class Exports(Models):
    """An export has the configuration and the tokenizer that lie around it, unless it holds its own."""

    @cached_property
    def exports(self) -> list[str]:
        """Empty unless they are all the models that the folder has."""
        names = [path for path in self.files if "/" not in path]
        if any(rule.main_file(names) is not None for _, rule in registry.folder_rules()):
            return []
        found = sorted(filter(registry.is_surely_a_model, set(self.paths.values())))
        return found if holds_only_models(self, {_ROOT, *found}) else []

    def take(self, path: str) -> Opened:
        opened = super().take(path)
        model = opened.model
        if model is None or path == _ROOT or model.dialect.is_weight_file or _ROOT not in self.paths.values():
            return opened
        around = self.look_at(_ROOT).outcome
        if isinstance(around, Model):
            remainder = around.remainder | model.remainder
            around = replace(model, remainder=remainder, files=around.files, tokenizers=around.tokenizers)
        return opened._replace(outcome=around)


def conversions(old: Models, new: Models) -> tuple[Models, Models, list[Job]] | None:
    """None unless one folder is a checkpoint, and the other has only exports."""
    for checkpoint, other in ((old, new), (new, old)):
        folder = Exports(other.tree, other.choices)
        if _is_checkpoint(checkpoint) and folder.exports:
            if checkpoint is old:
                return old, folder, [Job(_ROOT, path) for path in folder.exports]
            return folder, new, [Job(path, _ROOT) for path in folder.exports]
    return None


def _is_checkpoint(folder: Models) -> bool:
    names = [path for path in folder.files if "/" not in path]
    rules = (
        rule for known, rule in registry.folder_rules() if any(dialect.is_weight_file for dialect in known.dialects)
    )
    return any(rule.main_file(names) is not None for rule in rules) and holds_only_models(folder, {_ROOT})
