"""A model at a glance."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from protodump.analysis.analysis import Analysis
from protodump.model.graph import Model
from protodump.model.text import count_of, escape, size_text
from protodump.printers.tables import table, wrapped

_LARGEST, _MOST_PORTS = 5, 12


def info_data(model: Model) -> dict[str, Any]:
    ops = Counter(node.full_op for node in model.nodes())
    tensors = [(name, tensor) for name, tensor in model.tensors()]
    by_dtype: dict[str, dict[str, int]] = {}
    for _, tensor in tensors:
        totals = by_dtype.setdefault(tensor.dtype, {"tensors": 0, "parameters": 0, "bytes": 0})
        totals["tensors"] += 1
        totals["parameters"] += tensor.count
        totals["bytes"] += tensor.nominal_bytes
    main = Analysis(model).main
    declared = main.declared_types()

    def ports(vertices: list[Any]) -> list[dict[str, Any]]:
        typed = [(port.name, port.value.type or declared.get(port.name)) for port in vertices]
        return [
            {"name": name, "type": each and str(each), "dtype": each and each.dtype, "shape": each and each.shape}
            for name, each in typed
        ]

    notes = model.notes
    producer = [notes.get("producer_name"), notes.get("producer_version")]
    if "tensorflow_version" in notes:
        producer = [model.dialect.name, notes["tensorflow_version"]]
    largest = sorted(tensors, key=lambda each: (-each[1].nominal_bytes, each[0]))[:_LARGEST]
    return {
        "format": model.format,
        "producer": " ".join(str(part) for part in producer if part),
        "versions": model.versions,
        "opsets": {domain or model.dialect.default_domain: version for domain, version in model.opsets},
        "inputs": ports(main.inputs),
        "outputs": ports(main.outputs),
        "nodes": ops.total(),
        "functions": len(model.functions),
        "ops": dict(sorted(ops.items(), key=lambda each: (-each[1], each[0]))),
        "parameters": sum(totals["parameters"] for totals in by_dtype.values()),
        "bytes": sum(totals["bytes"] for totals in by_dtype.values()),
        "dtypes": dict(sorted(by_dtype.items(), key=lambda each: -each[1]["bytes"])),
        "largest": [{"name": name, "type": str(each.type), "bytes": each.nominal_bytes} for name, each in largest],
    }


def info_lines(model: Model, width: int) -> Iterator[str]:
    data = info_data(model)
    versions = [f"{name} {version}" for name, version in data["versions"].items()]
    versions += [f"opset {domain} {version}" for domain, version in data["opsets"].items()]
    origin = f" of a {model.snapshot_of} file" if model.snapshot_of else ""
    yield (
        escape(f"{model.label}: {data['format']}{origin}" + (f", from {data['producer']}" if data["producer"] else ""))
        + "\n"
    )
    yield from wrapped(versions, width, "")
    for title in ("inputs", "outputs"):
        rows = [[port["name"], port["type"] or ""] for port in data[title]]
        if rows:
            yield f"\n{title.capitalize()}\n"
            yield from table(rows[:_MOST_PORTS], "<<")
        if len(rows) > _MOST_PORTS:
            yield f"  and {len(rows) - _MOST_PORTS} more; --json lists them all\n"
    if model.graph is not None:
        functions = f", with {count_of(data['functions'], 'function')}" if data["functions"] else ""
        yield f"\n{count_of(data['nodes'], 'node')}{functions}\n"
        yield from wrapped([f"{count:,} {op}" for op, count in data["ops"].items()], width, "  ")
    if data["dtypes"]:
        yield f"\n{count_of(data['parameters'], 'parameter')}, {size_text(data['bytes'])}\n"
        yield from table(
            [
                [
                    dtype,
                    f"{each['parameters']:,}",
                    size_text(each["bytes"]),
                    f"in {count_of(each['tensors'], 'tensor')}",
                ]
                for dtype, each in data["dtypes"].items()
            ],
            "<>><",
        )
        yield "\nLargest tensors\n"
        yield from table([[size_text(each["bytes"]), each["type"], each["name"]] for each in data["largest"]], "><<")
