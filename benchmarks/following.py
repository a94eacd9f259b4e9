"""How well are weights followed through real optimizers? Run as `python -m benchmarks.following [MODEL...]`."""

import argparse
import random
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

import protodump
from benchmarks.inputs import HUB_MODELS, SHARED, hub_model
from benchmarks.optimizing import OPTIMIZERS

TARGET = 0.99
_ORIGINALS = ("bert", "bert_nofold", "bert_op14", "bert_dynamo", "bert_int8", "llama", "llama_dynamo", "llama_int4")
_ORIGINALS += ("resnet_bn", "resnet_qdq")


def models():
    own = [SHARED / f"rewrites/{name}.onnx" for name in _ORIGINALS] + [
        SHARED / "pairs/cnn.onnx",
        SHARED / "pairs/encoder.onnx",
    ]
    from_hub = [hub_model(name) for name, (_, file) in HUB_MODELS.items() if file.endswith(".onnx")]
    return [*sorted(SHARED.glob("corpus/onnx/*.onnx")), *own, *from_hub]


def weights_of(graph):
    """The float and 8-bit tensors of several values that a node reads, by onnx's own account."""
    tensors = {each.name: each for each in graph.initializer}
    tensors |= {
        n.output[0]: n.attribute[0].t for n in graph.node if n.op_type == "Constant" and n.attribute[0].name == "value"
    }
    inner = [each.g for node in graph.node for each in node.attribute if each.HasField("g")]
    for subgraph in inner:
        tensors |= weights_of(subgraph)
    read = _names_read(graph)
    kinds = (onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16, onnx.TensorProto.INT8, onnx.TensorProto.UINT8)
    stored = {name: t for name, t in tensors.items() if t.raw_data or t.float_data or t.int32_data}
    return {name: t for name, t in stored.items() if name in read and t.data_type in kinds and np.prod(t.dims) > 4}


def _names_read(graph):
    inner = [each.g for node in graph.node for each in node.attribute if each.HasField("g")]
    return {name for node in graph.node for name in node.input}.union(*map(_names_read, inner))


def is_idle(tensor):
    """An optimizer may drop an Add of zeros or a Mul by ones, and then there is nothing to follow."""
    values = numpy_helper.to_array(tensor)
    return values.size == max(values.shape) and np.unique(values).tolist() in ([0], [1])


def plant(path, rng, target):
    """Moves one value, zeroes all, or reverses their order. Returns the weight's name."""
    model = onnx.load(path)
    weights = {name: t for name, t in weights_of(model.graph).items() if numpy_helper.to_array(t).any()}
    if not weights:
        return None
    name = rng.choice(sorted(weights))
    values = numpy_helper.to_array(weights[name]).copy()
    flat, how = values.reshape(-1), rng.choice(["move", "move", "zero", "reverse"])
    if how == "zero":
        flat[:] = 0
    elif how == "reverse" and flat.all() and (flat != flat[::-1]).any():
        flat[:] = flat[::-1].copy()
    else:
        # A zero may be padding, which nothing reads.
        at = rng.choice(np.flatnonzero(np.abs(flat) >= np.abs(flat).max() / 100))
        flat[at] = flat[at] * 1.25 if values.dtype.kind == "f" else flat[at] ^ 4
    weights[name].CopyFrom(numpy_helper.from_array(values, weights[name].name))
    onnx.save(model, target)
    return name


def _report(old, new):
    report = protodump.diff(old, new, ignore="shape").to_dict()
    return report, [each for each in report["changes"] if each["category"] == "weights"]


def _removed(report):
    tensors = [each for each in report["changes"] if each["subject"] == "tensor"]
    return {each["old"]["name"] for each in tensors if each["kind"] == "removed"}


def score(job):
    path, title, trials, seed = job
    counts, misses, optimize = Counter(), [], OPTIMIZERS[title]
    with tempfile.TemporaryDirectory() as folder:
        optimized, edited, both = (Path(folder, f"{name}.onnx") for name in ("optimized", "edited", "both"))
        try:
            weights = weights_of(onnx.load(path).graph)
            if not weights:
                return counts, misses
            optimize(path, optimized)
        except Exception:
            return Counter(refused=1), misses
        report, changed = _report(path, optimized)
        lost = {each["name"] for each in report["not_compared"] if each["side"] == "old"}
        lost |= (removed := _removed(report))
        lost = sorted(name for name in lost & weights.keys() if not is_idle(weights[name]))
        counts.update(models=1, weights=len(weights), followed=len(weights) - len(lost), false=len(changed))
        misses += [f"not followed: {name}" for name in lost] + [f"false: {each['old']['name']}" for each in changed]
        for number in range(trials):
            rng, is_before = random.Random(f"{seed} {path.name} {title} {number}"), number % 2
            name = plant(path if is_before else optimized, rng, edited if is_before else both)
            if name and is_before:
                optimize(edited, both)
            # An optimizer drops a weight that has no effect.
            if name and both.read_bytes() != optimized.read_bytes():
                report, changed = _report(path, both)
                # It also drops a bias that is now zero, which is then a removed tensor.
                is_found = bool(changed) or name in _removed(report) - removed
                counts.update(planted=1, found=is_found)
                if not is_found:
                    misses.append(f"not found: {name}, edited {'before' if is_before else 'after'}")
    return counts, misses


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, help="in place of the corpus and the hub models")
    parser.add_argument("--trials", type=int, default=4, help="for each model and optimizer")
    parser.add_argument("--seed", type=int, default=7)
    arguments = parser.parse_args()
    if not (arguments.models or SHARED.exists()):
        sys.exit(f"the corpus is not at {SHARED}")
    jobs = [
        (path, title, arguments.trials, arguments.seed) for path in arguments.models or models() for title in OPTIMIZERS
    ]
    totals = {title: Counter() for title in OPTIMIZERS}
    with ProcessPoolExecutor() as pool:
        for (path, title, *_), (counts, misses) in zip(jobs, pool.map(score, jobs), strict=True):
            totals[title] += counts
            for miss in misses[:5]:
                print(f"{path.name}, {title}: {miss}", flush=True)
    print("| Optimizer | Models | Weights followed | False changes | Planted edits found |\n|---|---|---|---|---|")
    for title, counted in totals.items():
        followed = f"{counted['followed']:,} of {counted['weights']:,}"
        found = f"{counted['found']} of {counted['planted']}"
        print(f"| {title} | {counted['models']} | {followed} | {counted['false']} | {found} |")
    total = sum(totals.values(), Counter())
    print(f"The optimizers refused a model {total['refused']} times.")
    met = total["followed"] >= TARGET * total["weights"] and not total["false"] and total["found"] == total["planted"]
    sys.exit(0 if met else 1)


if __name__ == "__main__":
    main()
