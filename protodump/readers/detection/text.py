"""The format of a text file, from its keys."""

import itertools
import re

from protodump.model.blob import Blob
from protodump.readers import text_forms

_TEXT_KEYS = (
    ("snapshot", {"protodump_snapshot"}),
    ("onnx", {"ir_version", "opset_import", "producer_name", "graph"}),
    ("tf-saved-model", {"meta_graphs", "saved_model_schema_version"}),
    ("tf-meta-graph", {"meta_info_def", "graph_def"}),
    ("onnx-graph", {"initializer", "value_info", "node.op_type"}),
    ("tf-graph", {"node.op", "library", "versions"}),
    ("smaug", {"nodes.op", "mem_policy"}),
    ("smaug-params", {"data_array"}),
    ("caffe2", {"op.type"}),
    ("caffe", {"layer.type", "layers.type"}),
    ("onnx-sequence", {"tensor_values", "sequence_values", "map_values", "optional_values"}),
    ("onnx-optional", {"tensor_value", "sequence_value", "map_value", "optional_value"}),
    ("onnx-tensor", {"data_type"}),
    ("tf-tensor", {"tensor_shape", "tensor_content"}),
)
_ENOUGH_TEXT = 1 << 20


def text_format(blob: Blob, encoding: str) -> tuple[str, str] | None:
    """The format, and whether it is written as protobuf text, JSON or ONNX's syntax."""
    text = blob.head(_ENOUGH_TEXT).decode(encoding, "replace").replace("\r", "\n")
    words = list(itertools.islice(text_forms.tokens(text), 20000))
    if not words:
        return None
    is_json = words[0] == "{"
    has_header = words[0] == "<" and words[2:3] == [":"] and bool({"ir_version", "opset_import"} & {*words[:40]})
    if has_header or ("=>" in words and words[1:2] == ["("] and words[0].isidentifier()):
        return "onnx", "syntax"
    keys, nesting, last = set(), [], ""
    for word in words[is_json:]:
        if word in ("{", "<"):
            nesting.append(last)
        if word in (":", "{", "<") and last:
            path = [*(nesting if word == ":" else nesting[:-1]), last]
            keys.add(".".join(path[:3]))
        if word in ("}", ">") and nesting:
            nesting.pop()
        if word[0] in "\"'" and is_json:
            last = re.sub("[A-Z]", lambda capital: "_" + capital[0].lower(), word.strip('"'))
        elif word[0].isalpha():
            last = word
    # Prose, YAML and source code can hold a key too, but do not open with one and then use braces.
    if not is_json and (
        words[1:2] not in ([":"], ["{"], ["<"]) or not re.match(r"\s*\w+\s*[:{<]", text_forms.without_comments(text))
    ):
        return None
    if keys & {"graph"} and not any(key.startswith(("graph.node", "graph.input", "graph.init")) for key in keys):
        keys.remove("graph")
    name = next((name for name, telling in _TEXT_KEYS if keys & telling), None)
    if name == "onnx-tensor" and not keys & {"dims", "raw_data", "float_data", "int32_data", "int64_data"}:
        return None
    if name is None and words[:2] == ["node", "{"] and "node.name" in keys:
        name = "tf-graph"
    return (name, "json" if is_json else "text") if name else None
