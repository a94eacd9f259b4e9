"""The last step in reading a GGUF file, or a snapshot of one, which an earlier release may have written."""

import re

from protodump.model.graph import Model
from protodump.readers.gguf.tokenizer import add_tokenizer

# They describe how the tensors were quantized, which the tensors themselves show.
_OF_QUANTIZATION = re.compile(r"(type of )?(general\.(file_type|quantization_version)( in part \d+)?|quantize\..*)")


def settle(model: Model) -> None:
    for key in list(filter(_OF_QUANTIZATION.fullmatch, model.remainder)):
        model.notes[key] = model.remainder.pop(key)
    add_tokenizer(model)
