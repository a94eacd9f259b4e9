"""Which models predict the next token. This is light."""

import os
from typing import Any

from protodump.analysis.analysis import Analysis
from protodump.base.errors import Malformed, Unreadable
from protodump.model.graph import Model
from protodump.readers.data_files import json_object
from protodump.readers.model_folders.belonging import is_config, is_tokenizer_file
from protodump.sources.files import FileBlob

_CLASS_ENDINGS = ("ForCausalLM", "LMHeadModel")
_DECODER_INPUTS = ("input_ids", "attention_mask", "position_ids", "token_type_ids", "use_cache_branch", "past")


def folders_beside(model: Model) -> list[str]:
    """Where its tokenizer and its configuration may be. An export often lies in `onnx`, below those."""
    own = model.source and model.source.folder.on_disk(lambda path: is_config(path) or is_tokenizer_file(path))
    if not own:
        return []
    return [own, os.path.join(own, os.pardir)] if os.path.basename(os.path.abspath(own)) == "onnx" else [own]


def config_beside(model: Model) -> dict[str, Any]:
    if model.config:
        return model.config
    for folder in folders_beside(model):
        try:
            return json_object(FileBlob(os.path.join(folder, "config.json"), "config.json"))
        except (Unreadable, Malformed):
            continue
    return {}


def takes_tokens(side: Analysis) -> bool:
    """Whether it may be fed a text of any length, and gives logits. A folder says so only when it is loaded."""
    if side.original.format in ("gguf", "safetensors", "pytorch"):
        return True
    inputs = {vertex.name: vertex.value for vertex in side.main.inputs if not vertex.inputs}
    ids = inputs.get("input_ids")
    shape = ids.type.shape if ids and ids.type else None
    if ids is None or (shape and isinstance(shape[-1], int) and shape[-1] > 0):
        return False
    has_logits = any(output.name == "logits" for output in side.main.outputs)
    return side.original.format == "onnx" and has_logits and all(name.startswith(_DECODER_INPUTS) for name in inputs)


def is_known_decoder(side: Analysis) -> bool:
    """An encoder may take ids and give logits too."""
    if any(vertex.name.startswith("past") for vertex in side.main.inputs):
        return True
    classes = config_beside(side.original).get("architectures")
    return isinstance(classes, list) and any(str(name).endswith(_CLASS_ENDINGS) for name in classes)
