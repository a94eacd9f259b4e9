"""Where the fields lie in the two flatbuffers that a TFLite file keeps among its metadata.

LiteRT's package has no schema for either. The names are ours. A field that is not listed is still compared, as bytes.
"""

from protodump.readers.tflite.schema import STRING, UNION, TableField

ROOTS = {"TFLITE_METADATA": "model", "CONVERSION_METADATA": "conversion"}


def _text(name: str) -> TableField:
    return TableField(name, STRING, False)


def _number(name: str, code: str) -> TableField:
    return TableField(name, code, False, 0)


def _table(kind: str) -> TableField:
    return TableField(kind, kind, False)


def _list(name: str, holds: str) -> TableField:
    return TableField(name, holds, True)


def _one_of(name: str) -> list[TableField]:
    """It takes two slots."""
    return [_number(f"{name}_type", "B"), TableField(name, UNION, False)]


_TITLE = [_text("name"), _text("description")]
_FILES, _VOCABULARY = _list("files", "file"), _list("vocabulary", "file")
# Each table's fields, in the order of their slots.
_TABLES: dict[str, list[TableField]] = {
    "model": [
        *_TITLE,
        _text("version"),
        _list("subgraphs", "subgraph"),
        _text("author"),
        _text("license"),
        _FILES,
        _text("oldest_parser"),
    ],
    "subgraph": [
        *_TITLE,
        _list("inputs", "port"),
        _list("outputs", "port"),
        _FILES,
        _list("input_steps", "step"),
        _list("output_steps", "step"),
        _list("input_groups", "group"),
        _list("output_groups", "group"),
        _list("custom", "custom"),
    ],
    "port": [*_TITLE, _list("axes", STRING), _table("content"), _list("steps", "step"), _table("stats"), _FILES],
    "file": [*_TITLE, _number("use", "b"), _text("locale"), _text("version")],
    "group": [_text("name"), _list("members", STRING)],
    "custom": [_text("name"), _list("data", "B")],
    "stats": [_list("max", "f"), _list("min", "f")],
    "content": [*_one_of("sort"), _table("axis_range")],
    "axis_range": [_number("first", "i"), _number("last", "i")],
    "image": [_number("colors", "b"), _table("default_size")],
    "default_size": [_number("width", "I"), _number("height", "I")],
    "boxes": [_list("order", "I"), _number("form", "b"), _number("unit", "b")],
    "audio": [_number("sample_rate", "I"), _number("channels", "I")],
    "step": _one_of("action"),
    "normalization": [_list("mean", "f"), _list("std", "f")],
    "calibration": [_number("transform", "b"), _number("default_score", "f")],
    "threshold": [_number("score", "f")],
    "bert_tokenizer": [_VOCABULARY],
    "sentencepiece_tokenizer": [_list("model", "file"), _VOCABULARY],
    "regex_tokenizer": [_text("delimiter"), _VOCABULARY],
    "conversion": [_table("environment"), _table("options")],
    "environment": [_text("tensorflow"), _number("api", "I"), _number("source", "i"), _number("model_hash", "Q")],
    "options": [
        _list("optimizations", "i"),
        _number("allows_custom_ops", "?"),
        _number("allows_tensorflow_ops", "?"),
        _number("forces_tensorflow_ops", "?"),
        _list("sparse_blocks", "block"),
    ],
    "block": [_list("sizes", "I")],
}


def _numbered(words: str, first: int = 1) -> dict[int, str]:
    return dict(enumerate(words.split(), first))


# What the numbers in a field stand for. For a union, these are tables.
_MEANINGS = {
    "sort": _numbered("features image boxes audio"),
    "action": _numbered("normalization calibration threshold bert_tokenizer sentencepiece_tokenizer regex_tokenizer"),
    "use": _numbered("description axis_labels value_labels calibration vocabulary search_index"),
    "colors": _numbered("RGB gray"),
    "form": _numbered("edges corner_and_size center_and_size"),
    "unit": _numbered("pixels"),
    "transform": _numbered("log inverse_logistic"),
    "source": _numbered("SavedModel Keras functions GraphDef session JAX PyTorch"),
    "optimizations": _numbered("float16 dynamic_range full_integer int16", 1001)
    | _numbered("quantization_aware", 2000)
    | _numbered("random_sparsity block_sparsity structured_sparsity", 3001),
}


def fields(table: str) -> dict[int, TableField]:
    return dict(enumerate(_TABLES.get(table, ())))


def enum(name: str) -> dict[int, str]:
    return _MEANINGS.get(name, {})
