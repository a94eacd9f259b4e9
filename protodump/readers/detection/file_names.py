"""What its name says of a file whose content is of no known format."""

import posixpath
import re

from protodump.model.blob import Blob
from protodump.readers import registry
from protodump.sources.text import decoded, looks_like_text

# Some programs keep text under these names, so they speak only for a binary file.
_MODELS = """.bst .cbm .ckpt .dlc .engine .ftz .ggml .h5 .hdf5 .hef .joblib .litertlm .mar .mindir .mnn .msgpack .nemo
.params .pdiparams .pdmodel .pdparams .pickle .pkl .plan .pt2 .pte .ptl .rknn .skops .t7 .task .trt .ubj .uff
.weights .xgb"""
_MODELS_OR_DATA = (".bin", ".model", ".npy", ".npz")
_ARCHIVE = re.compile(r"(\.(7z|bz2|gz|lz4|tar|tgz|xz|zip|zst))+\Z")
_WORD_FOR_A_MODEL = re.compile(r"(?<![a-z])(checkpoint|ckpt|model|params|weights?)(?![a-z])")
_CHECKPOINT = re.compile(r"\.(ckpt|pt|pth)\Z|(pytorch|adapter)_model.*\.bin\Z")
# Empty messages are normal among a SavedModel's lesser files.
_GRAPH = re.compile(r"(?<!fingerprint)(?<!keras_metadata)\.pb\Z")
_LINE_OF_A_PATH_FILE = re.compile(r"#.*|import[ \t].*|[^\s<{\"]*|[^<{\"]*[/\\].*")
_MARK_OF_A_TEMPLATE = re.compile(r"\b(tal|metal|i18n):|\$\{")
_SAMPLE_BYTES = 4096


def _name(path: str) -> str:
    return posixpath.basename(path.replace("\\", "/")).lower()


def suggests_model(path: str) -> bool:
    """Such as `forest.joblib`, `weights.npz`, `net.onnx.gz` or `model.tar.gz`."""
    name = _ARCHIVE.sub("", _name(path))
    if name.endswith(tuple(_MODELS.split())) or _CHECKPOINT.search(name):
        return True
    if _ARCHIVE.search(_name(path)):
        return registry.is_surely_a_model(name) or _WORD_FOR_A_MODEL.search(name) is not None
    return name.endswith(_MODELS_OR_DATA) and _WORD_FOR_A_MODEL.search(posixpath.splitext(name)[0]) is not None


def suggests_model_or_data(path: str) -> bool:
    return _name(path).endswith(_MODELS_OR_DATA)


def is_named_as_checkpoint(path: str) -> bool:
    return _CHECKPOINT.search(_name(path)) is not None


def is_named_as_graph(path: str) -> bool:
    return _GRAPH.search(_name(path)) is not None


def is_namesake(path: str, blob: Blob) -> bool:
    """Python's path files are called .pth too, and Zope's page templates .pt."""
    if blob.size and not looks_like_text(blob):
        return False
    name, text = _name(path), decoded(blob.head(_SAMPLE_BYTES), "replace")
    if name.endswith(".pth"):
        if name == "easy-install.pth" or re.search(r"(site|dist)-packages[/\\][^/\\]*\Z", path):
            return True
        return bool(text) and all(_LINE_OF_A_PATH_FILE.fullmatch(line.strip()) for line in text.splitlines())
    return name.endswith(".pt") and _MARK_OF_A_TEMPLATE.search(text) is not None
