"""The files in which a published folder holds its model once more. All goes by names, so nothing is fetched.

model.safetensors                                        read
pytorch_model.bin  tf_model.h5  onnx/  original/         the same model, in other formats
projector.bin  2_Dense/model.safetensors                 more of the model, and read
"""

import posixpath
import re

from protodump.model.text import first_few
from protodump.readers.model_folders import layout

_SUFFIXES = {".safetensors": "safetensors", ".bin": "PyTorch"}
_WHOLE_MODEL = re.compile(
    r"(?i)((diffusion_)?(pytorch_|tf_|flax_|rust_|openvino_)?model|consolidated)([.-].*)?"
    r"\.(safetensors|bin|pt|pth|ckpt|h5|msgpack|ot|xml|index(\.[^.]+)?\.json)"
)
_EXPORT = re.compile(r"(?i).*\.(onnx|onnx[._]data|ort|gguf|tflite|mlmodel|nemo)")
_EXPORT_FOLDERS = ("onnx", "openvino", "coreml", "gguf", "tflite", "original", "metal")
_PIPELINE_INDEX = "model_index.json"
_MOST_NAMED = 4


def in_other_formats(paths: list[str]) -> tuple[list[str], str]:
    """Those paths, and the rest of a sentence that says what is read and what is not."""
    names: dict[str, list[str]] = {}
    for path in paths:
        folder, name = posixpath.split(path)
        names.setdefault(folder, []).append(name)
    mains = {folder: main for folder, own in names.items() if (main := _main_name(own))}
    is_pipeline = _PIPELINE_INDEX in paths
    if not mains or not ("" in mains or is_pipeline):
        return [], ""
    found = [path for path in paths if "/" in path and path.partition("/")[0].lower() in _EXPORT_FOLDERS]
    shown = [path.partition("/")[0] + "/" for path in found]
    copies = [posixpath.join(folder, name) for folder, main in mains.items() for name in _copies(main, names[folder])]
    if is_pipeline and "" not in mains:
        # The whole pipeline as one file.
        copies += [name for name in names[""] if name.endswith((".ckpt", ".safetensors"))]
    copies = [path for path in copies if path not in found]
    shown = list(dict.fromkeys([*copies, *shown]))
    read = next(word for suffix, word in _SUFFIXES.items() if any(suffix in main for main in mains.values()))
    words = f"has the model in several formats; {read} is read, and not {first_few(shown, _MOST_NAMED)}"
    return [*copies, *found], f"{words}; add /FILE to read one of those"


def _main_name(names: list[str]) -> str | None:
    return next((main for suffix in _SUFFIXES if (main := layout.main_name(suffix, names))), None)


def _copies(main: str, names: list[str]) -> list[str]:
    own = {main, *(shard for shard, index in layout.shards_by_index(names).items() if index == main)}
    if main.startswith("adapter_model"):
        return [name for name in names if name.startswith("adapter_model.") and name not in own]
    if not main.endswith(".json") or len(own) > 1:
        return [name for name in names if name not in own and (_WHOLE_MODEL.fullmatch(name) or _EXPORT.fullmatch(name))]
    # Only the index knows which files its shards are.
    return [name for name in names if _EXPORT.fullmatch(name)]
