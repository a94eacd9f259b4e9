"""A model at a glance."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.flow import Vertex
from protodump.analysis.graph.layers import text_of
from protodump.analysis.summary.costs import costs_of
from protodump.analysis.summary.layer_table import Row, layer_rows
from protodump.analysis.summary.totals import parameters_in, totals_of
from protodump.model import places
from protodump.model.graph import Model
from protodump.model.remainder import PROPERTY_PREFIX
from protodump.model.text import and_more, count_of, escape, size_text, value_text
from protodump.model.tokenizer import path_of
from protodump.printers.tables import table, wrapped
from protodump.printers.tokenizers import summary_of_tokenizer

_LARGEST, _MOST_ROWS, _MOST_LAYERS, _LONGEST_VALUE = 5, 12, 20, 1000


def info_data(side: Analysis, dims: Mapping[str, int], full: bool = False) -> dict[str, Any]:
    """`dims` are the sizes of named dimensions, for counting multiply-adds."""
    model, totals = side.model, totals_of(side)
    ops = Counter(node.full_op for node in model.nodes())
    tensors = list(model.tensors())
    by_dtype: dict[str, dict[str, int]] = {}
    for weight in side.weights:
        own = by_dtype.setdefault(weight.tensor.dtype, {"tensors": 0, "parameters": 0, "bytes": 0})
        own["tensors"] += 1
        own["parameters"] += parameters_in(side, weight)
        own["bytes"] += weight.tensor.nominal_bytes
    notes = model.notes
    producer = [notes.get("producer_name"), notes.get("producer_version")]
    if "tensorflow_version" in notes:
        producer = [model.dialect.name, notes["tensorflow_version"]]
    largest = sorted(tensors, key=lambda each: (-each[1].nominal_bytes, each[0]))[:_LARGEST]
    costs = costs_of(side, dims)
    rows = layer_rows(costs.side, costs.by_node if costs.total else {}, float("inf") if full else _MOST_LAYERS)
    return {
        "format": model.format,
        "producer": " ".join(str(part) for part in producer if part),
        "file_bytes": totals.file_bytes,
        "versions": model.versions,
        "opsets": {domain or model.dialect.default_domain: version for domain, version in model.opsets},
        "properties": _properties(model),
        "inputs": _ports(side, side.main.inputs),
        "outputs": _ports(side, side.main.outputs),
        "nodes": ops.total(),
        "functions": len(model.functions),
        "ops": dict(sorted(ops.items(), key=lambda each: (-each[1], each[0]))),
        "parameters": totals.parameters,
        "bytes": sum(each["bytes"] for each in by_dtype.values()),
        "dtypes": dict(sorted(by_dtype.items(), key=lambda each: -each[1]["bytes"])),
        "multiply_adds": costs.total or None,
        "uncounted_nodes": None if costs.uncounted and not costs.total else costs.uncounted.total(),
        "uncounted_ops": dict(costs.uncounted.most_common()),
        "dims": costs.sizes,
        "layers": [_row_data(row, costs.total > 0) for row in rows],
        "largest": [{"name": name, "type": str(each.type), "bytes": each.nominal_bytes} for name, each in largest],
        "unused": _unused(side),
    }


def _ports(side: Analysis, ports: list[Vertex]) -> list[dict[str, Any]]:
    declared = side.main.declared_types()
    typed = [(port.name, port.value.type or declared.get(port.name)) for port in ports if port.value]
    return [
        {"name": name, "type": each and str(each), "dtype": each and each.dtype, "shape": each and each.shape}
        for name, each in typed
    ]


def _properties(model: Model) -> dict[str, str]:
    """All that a file of weights holds beside them counts as its properties."""
    fields = model.remainder | model.notes
    own = {key: each for key, each in fields.items() if key.startswith(PROPERTY_PREFIX) or model.dialect.is_weight_file}
    for place, tokenizer in model.tokenizers.items():
        # That of a GGUF file is among its keys.
        if not tokenizer.keys:
            own = {path_of(place): summary_of_tokenizer(tokenizer)} | own
    nested_keys = [key for key, value in own.items() if isinstance(value, dict)]
    for key in nested_keys:
        own |= {f"{key}.{name}": each for name, each in own.pop(key).items()}
    return {key.removeprefix(PROPERTY_PREFIX): _property_text(each) for key, each in own.items()}


def _property_text(value: Any) -> str:
    if isinstance(value, list | dict) and len(value) > _MOST_ROWS:
        return f"({count_of(len(value), 'item')})"
    return value if isinstance(value, str) else value_text(value)[:_LONGEST_VALUE]


def _unused(side: Analysis) -> list[dict[str, Any]]:
    """Constants that no node reads. Where callers fetch values by name, they may be meant."""
    weights = [each for each in side.constants.values() if not each.uses and side.main.vertices]
    weights.sort(key=lambda each: -each.tensor.nominal_bytes)
    return [{"name": each.name, "type": str(each.tensor.type), "bytes": each.tensor.nominal_bytes} for each in weights]


def _row_data(row: Row, has_costs: bool) -> dict[str, Any]:
    name = ", ".join(places.fold([text_of(path) for path in row.paths]))
    name = f"{name} (its own)" if name and row.is_rest else name or "(in no layer)"
    data = {"layer": name, "repeats": len(row.paths), "parameters": row.parameters}
    return data | ({"multiply_adds": row.multiply_adds, "uncounted_nodes": row.uncounted} if has_costs else {})


def info_lines(model: Model, data: dict[str, Any], width: int, full: bool = False) -> Iterator[str]:
    versions = [f"{name} {version}" for name, version in data["versions"].items()]
    versions += [f"opset {domain} {version}" for domain, version in data["opsets"].items()]
    parts = [data["format"] + (f" of a {model.snapshot_of} file" if model.snapshot_of else "")]
    parts += [size_text(data["file_bytes"]), *([f"from {data['producer']}"] if data["producer"] else [])]
    yield escape(f"{model.label}: {', '.join(parts)}") + "\n"
    yield from wrapped(versions, width, "")
    for title in ("inputs", "outputs"):
        yield from _section(
            title.capitalize(), [[each["name"], each["type"] or ""] for each in data[title]], "<<", full
        )
    room = max(20, width - 4 - max(map(len, list(data["properties"])[:_MOST_ROWS]), default=0))
    texts = {key: escape(text) for key, text in data["properties"].items()}
    rows = [[key, text if full or len(text) <= room else text[: room - 1] + "…"] for key, text in texts.items()]
    yield from _section("Properties", rows, "<<", full)
    if model.graph is not None:
        functions = f", with {count_of(data['functions'], 'function')}" if data["functions"] else ""
        yield f"\n{count_of(data['nodes'], 'node')}{functions}\n"
        yield from wrapped([f"{count:,} {op}" for op, count in data["ops"].items()], width, "  ")
    if data["dtypes"] or data["parameters"]:
        size = f", in {size_text(data['bytes'])} of tensors" if data["bytes"] else ""
        yield f"\n{count_of(data['parameters'], 'parameter')}{size}\n"
        yield from table([_dtype_row(*each) for each in data["dtypes"].items()], "<>><")
    yield from _layer_lines(data, full)
    yield from _total_cost_lines(data, width)
    for title, tensors in (("Largest tensors", data["largest"]), ("Unused weights", data["unused"])):
        yield from _section(
            title, [[size_text(each["bytes"]), each["type"], each["name"]] for each in tensors], "><<", full
        )


def _section(title: str, rows: list[list[str]], alignments: str, full: bool, most: int = _MOST_ROWS) -> Iterator[str]:
    if rows:
        yield f"\n{title}\n"
        yield from table(rows[: None if full else most], alignments)
    if len(rows) > most and not full:
        yield f"  {and_more(len(rows) - most)}; --full lists them all\n"


def _dtype_row(dtype: str, own: dict[str, int]) -> list[str]:
    return [dtype, f"{own['parameters']:,}", size_text(own["bytes"]), f"in {count_of(own['tensors'], 'tensor')}"]


def _layer_lines(data: dict[str, Any], full: bool) -> Iterator[str]:
    has_costs = data["multiply_adds"] is not None
    rows = [["parameters", "", "multiply-adds" if has_costs else "", ""]]
    for layer in data["layers"]:
        share = f"{layer['parameters'] / (data['parameters'] or 1):.0%}"
        cost = _cost_text(layer["multiply_adds"], layer["uncounted_nodes"]) if has_costs else ""
        rows.append([f"{layer['parameters']:,}", share, cost, layer["layer"]])
    rows = [row if has_costs else [*row[:2], row[3]] for row in rows]
    if data["layers"]:
        yield from _section("Layers", rows, ">>><" if has_costs else ">><", full, 2 * _MOST_LAYERS)


def _total_cost_lines(data: dict[str, Any], width: int) -> Iterator[str]:
    left_out = [f"{count:,} {op}" for op, count in data["uncounted_ops"].items()]
    sizes = ", ".join(f"{name}={size}" for name, size in data["dims"].items())
    if data["multiply_adds"] is not None:
        total = count_of(data["multiply_adds"], "multiply-add")
        total = f"At least {total}" if left_out else f"{total} in all"
        yield ("  " if data["layers"] else "\n") + escape(f"{total}, with {sizes}" if sizes else total) + "\n"
    elif left_out:
        yield "\nThe multiply-adds are not known. If an input's sizes are open, --dim gives them.\n"
    if left_out:
        yield from wrapped([f"Not counted: {left_out[0]}", *left_out[1:]], width, "  ")


def _cost_text(count: int, uncounted: int) -> str:
    if uncounted:
        return f"over {count:,}" if count else "?"
    return f"{count:,}" if count else ""
