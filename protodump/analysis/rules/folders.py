"""Whether the files beside a model's weights are whole. One that its loader needs and cannot parse is an error."""

from collections.abc import Iterator

from protodump.analysis.analysis import Analysis
from protodump.analysis.rules.findings import Finding, Rule
from protodump.analysis.summary.missing_data import why_missing
from protodump.model.folder_files import FileSort
from protodump.model.text import count_of
from protodump.model.tokenizer import Tokenizer


def damaged_files(side: Analysis) -> Iterator[Finding]:
    for path, file in (side.model.files or {}).items():
        if file.damage:
            yield Finding(Rule.PRESENT, f"is damaged: {file.damage}", path)
        elif file.sort == FileSort.BYTES and file.content and (reason := why_missing(file.content)):
            yield Finding(Rule.PRESENT, f"is missing: {reason}", path)
    for place, tokenizer in side.model.tokenizers.items():
        for name, message in _faults(tokenizer):
            yield Finding(Rule.PRESENT, message, f"{place}/{name}" if place else name)


def _faults(tokenizer: Tokenizer) -> Iterator[tuple[str, str]]:
    """A list with an entry on each line parses wherever it is cut, so only the other files can tell."""
    for name, reason in tokenizer.unread.items():
        yield name, f"is missing: {reason}"
    for name, own in tokenizer.by_file.items():
        if name == "vocab.txt" and len(own.tokens) < len(tokenizer.tokens):
            yield name, f"is cut short: it lacks {count_of(len(tokenizer.tokens) - len(own.tokens), 'token')}"
        if name == "merges.txt" and len(own.merges) < len(tokenizer.merges):
            yield name, f"is cut short: it lacks {count_of(len(tokenizer.merges) - len(own.merges), 'merge')}"
