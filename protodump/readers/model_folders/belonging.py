"""Which folders are a model's, and which files go with each. All goes by names, so nothing is opened.

config.json  tokenizer.json  model.safetensors  modeling.py    a model's folder: every file counts
1_Pooling/config.json                                          part of it
2_Dense/config.json  2_Dense/model.safetensors                 another model's folder
"""

import fnmatch
import posixpath
import re
from collections.abc import Callable, Iterator
from enum import Enum, auto

from protodump.readers.model_folders import layout
from protodump.sources.source import Folder

TEMPLATE_FOLDER = "additional_chat_templates"


def _any_of(patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, patterns.split())), re.IGNORECASE)


# One of these is enough to say that a tokenizer is there.
_SURE_TOKENIZER = """tokenizer.json tokenizer_config.json tokenizer.model spiece.model spm.model sentencepiece*.model
tekken.json *.tiktoken"""
_SURE_TOKENIZER_NAME = _any_of(_SURE_TOKENIZER)
_TOKENIZER_NAME = _any_of(
    f"""{_SURE_TOKENIZER} tokenizer.model.v* *.spm vocab.* merges.txt bpe.codes special_tokens_map.json
    added_tokens.json chat_template.jinja chat_template.json"""
)
_CONFIG_NAME = _any_of("config.json *_config.json config_*.json modules.json model_index.json")
# Every name that can make a folder a model's has one of these.
_TELLING_NAME = re.compile(r"(?i)\.(json|jinja|model|spm|tiktoken|codes)|vocab\.|merges\.")
_NOTE_NAME = _any_of(
    """readme readme.* *.md *.rst *.pdf *.html licen[cs]e licen[cs]e.* licen[cs]e-* notice notice.* copying
    use_policy.* citation.* .*
    *.png *.jpg *.jpeg *.gif *.svg *.webp *.mp4 thumbs.db *.dvc protodump.toml
    *.log *tfevents* trainer_state.json trainer_log.jsonl training_args.bin *_results.json
    *_results.txt *_results.csv"""
)


class Reach(Enum):
    ALL = auto()  # every file, in subfolders too
    KNOWN = auto()  # it may be any project's folder, so only its tokenizer and its configurations


def is_tokenizer_file(path: str) -> bool:
    folder, name = posixpath.split(path)
    is_template = posixpath.basename(folder) == TEMPLATE_FOLDER and name.endswith(".jinja")
    return is_template or _TOKENIZER_NAME.match(name) is not None


def is_sure_tokenizer_file(name: str) -> bool:
    return _SURE_TOKENIZER_NAME.match(name) is not None


def tokenizer_folder(path: str) -> str:
    """That of the tokenizer which a file is part of."""
    folder = posixpath.dirname(path)
    return posixpath.dirname(folder) if posixpath.basename(folder) == TEMPLATE_FOLDER else folder


def is_config(path: str) -> bool:
    return _CONFIG_NAME.match(posixpath.basename(path)) is not None


def is_note(path: str) -> bool:
    """A card, a licence, a picture or a trainer's log."""
    return _NOTE_NAME.match(posixpath.basename(path)) is not None or "wandb" in path.split("/")[:-1]


def is_log(path: str) -> bool:
    return "tfevents" in posixpath.basename(path)


def is_known(path: str) -> bool:
    return is_tokenizer_file(path) or is_config(path) or is_note(path)


def _is_kept_by_a_tool(path: str) -> bool:
    """Such as git's objects, the hub's record of a download, or a snapshot of the folder itself."""
    *folders, name = path.split("/")
    return name.endswith(".snapshot.json") or any(step.startswith(".") or step == "__pycache__" for step in folders)


def reach_of(names: list[str], has_model: bool) -> Reach | None:
    """From the names in a folder, and whether a model lies in it or just below. None if it is no model's folder."""
    if layout.has_weights(names) or "model_index.json" in names:
        return Reach.ALL
    has_tokenizer = any(map(is_sure_tokenizer_file, names))
    if "config.json" in names and (has_tokenizer or "preprocessor_config.json" in names):
        return Reach.ALL
    has_known_file = any(is_tokenizer_file(name) or is_config(name) for name in names)
    return Reach.KNOWN if has_tokenizer or (has_model and has_known_file) else None


def is_within(reach: Reach, path: str) -> bool:
    """`path` starts from the model's folder."""
    if reach == Reach.ALL:
        return not _is_kept_by_a_tool(path)
    return tokenizer_folder(path) == "" and (is_tokenizer_file(path) or is_config(path))


def _folders_above(path: str) -> Iterator[str]:
    """The nearest first."""
    while path:
        path = posixpath.dirname(path)
        yield path


def files_within(folder: Folder) -> list[str]:
    """Of a folder that is read as one model. Any other model in it is then only some of its files."""
    reach = reach_of(folder.files(), has_model=True)
    return [path for path in folder.tree().files() if is_within(reach, path)] if reach else []


def folders_of(paths: list[str], is_model: Callable[[str], bool]) -> dict[str, str]:
    """For each file of a tree that lies within the reach of a model's folder, that folder."""
    names: dict[str, list[str]] = {}
    for path in paths:
        folder, _, name = path.rpartition("/")
        names.setdefault(folder, []).append(name)
    reaches: dict[str, Reach] = {}
    # Most folders of a large repository are ruled out at once.
    for folder in sorted(folder for folder in names if any(map(_TELLING_NAME.search, names[folder]))):
        # Exports are often kept in a subfolder of this name.
        nearby = [*names[folder], *names.get(posixpath.join(folder, "onnx"), ())]
        reach = reach_of(names[folder], any(is_model(name) and not is_log(name) for name in nearby))
        is_inside = any(reaches.get(above) == Reach.ALL for above in _folders_above(folder))
        # A part with no weights, such as a pipeline's tokenizer, goes with the folder around it.
        if reach and (not is_inside or layout.has_weights(names[folder])):
            reaches[folder] = reach
    found: dict[str, str] = {}
    for folder, own_names in names.items():
        nearest = next((above for above in (folder, *_folders_above(folder)) if above in reaches), None)
        if nearest is not None:
            inside = [posixpath.join(folder, name) for name in own_names]
            found |= {path: nearest for path in inside if is_within(reaches[nearest], path[len(nearest) :].lstrip("/"))}
    return found
