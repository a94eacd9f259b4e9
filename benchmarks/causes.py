"""Does --run blame the right node? Run as `python -m benchmarks.causes [MODEL...]`."""

import argparse
import random
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import onnx

import protodump
from benchmarks.bugs import BUGS
from benchmarks.inputs import SHARED, hub_model
from benchmarks.optimizing import OPTIMIZERS, fuse_minilm
from benchmarks.scrambling import copy_of, scramble_onnx

TARGET, MOST_NODES = 0.95, 12
_SHOWS, _ATTEMPTS = 1e-3, 30
_ORIGINALS = ("bert", "bert_nofold", "bert_op14", "bert_dynamo", "llama", "llama_dynamo", "resnet_bn")
_CORPUS = ("cntk_mnist", "pytorch_mnist", "pytorch_super_resolution", "tf2onnx_keras", "vespa_transformer")
_FUSER = "ONNX Runtime, transformers"


def models():
    own = [SHARED / f"rewrites/{name}.onnx" for name in _ORIGINALS] + [
        SHARED / f"pairs/{n}.onnx" for n in ("cnn", "encoder")
    ]
    return [
        *own,
        *(SHARED / f"corpus/onnx/{name}.onnx" for name in _CORPUS),
        hub_model("minilm"),
        hub_model("ljspeech"),
    ]


def outputs_of(model):
    """By the runtime alone, on inputs of the benchmark's own. They say whether a bug shows at all."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level, options.log_severity_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL, 4
    onnxruntime.set_seed(1)
    session, rng, feeds = onnxruntime.InferenceSession(model.SerializeToString(), options), np.random.default_rng(1), {}
    for port in session.get_inputs():
        free = 64 if len(port.shape) > 3 else 8
        shape = [size if isinstance(size, int) else free for size in port.shape]
        if shape and not isinstance(port.shape[0], int):
            shape[0] = 1
        if "int" not in port.type:
            feeds[port.name] = (
                rng.normal(size=shape).astype(np.float32) if len(shape) > 1 else np.ones(shape, np.float32)
            )
        elif "mask" in port.name or "type" in port.name or "length" in port.name:
            feeds[port.name] = np.full(shape, free if "length" in port.name else 1)
        else:
            feeds[port.name] = rng.integers(20, size=shape)
    return session.run(None, feeds)


def shows(expected, found):
    pairs = list(zip(expected, found, strict=True))
    if any(old.shape != new.shape or not np.isfinite(new).all() for old, new in pairs):
        return True
    return any(np.linalg.norm(new - old) > _SHOWS * np.linalg.norm(old) for old, new in pairs)


def with_bug(model, expected, rng):
    """A copy that still runs and gives other outputs, the nodes to blame, and the sort of bug."""
    for _ in range(_ATTEMPTS):
        copy, plant = copy_of(model), rng.choice(BUGS)
        try:
            culprits = [each.name for each in plant(copy.graph, rng)]
            if shows(expected, outputs_of(copy)):
                return copy, culprits, plant.__name__
        except Exception:
            continue  # There was no place for this bug, or the model no longer runs.
    return None


def run_on(old, new, rng, path):
    scrambled, names = scramble_onnx(new, rng)
    onnx.save(scrambled, path)
    return protodump.diff(old, path, fail_on="outputs").to_dict()["run"], names


def score(job):
    path, title, trials, seed, keep = job
    counts, misses = Counter(), []
    with tempfile.TemporaryDirectory() as folder:
        new = Path(folder, "new.onnx")
        try:
            OPTIMIZERS.get(title, fuse_minilm)(path, new)
            expected = outputs_of(model := onnx.load(new))
        except Exception:
            return Counter(refused=1), misses
        for at, node in enumerate(model.graph.node):
            node.name = f"node {at}"
        run, _ = run_on(path, model, random.Random(seed), new)
        counts.update(pairs=1, accused=run["verdict"] != "agree")
        if run["verdict"] != "agree":
            misses.append(f"harmless: {run['summary']} {run.get('reason', '')}")
        for number in range(trials):
            rng = random.Random(f"{seed} {path.name} {title} {number}")
            if not (planted := with_bug(model, expected, rng)):
                continue
            run, names = run_on(path, planted[0], rng, new)
            first, culprits = run["causes"][0]["new"] if run["causes"] else [], {names[each] for each in planted[1]}
            is_right = len(first) <= MOST_NODES and not culprits.isdisjoint(first)
            counts.update(planted=1, right=is_right, alone=is_right and len(run["causes"]) == 1)
            if not is_right:
                kept = keep and new.replace(keep / f"{path.stem}.{title.rpartition(' ')[2]}.{number}.onnx")
                misses.append(f"{planted[2]} at {min(culprits)}: {run['summary']} {len(first)} nodes {kept or ''}")
    return counts, misses


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, help="in place of the corpus and the hub models")
    parser.add_argument("--trials", type=int, default=5, help="for each model and optimizer")
    parser.add_argument("--seed", type=int, default=7)
    parser.add_argument("--keep", type=Path, help="a folder for the models whose bug was missed")
    arguments = parser.parse_args()
    if not (arguments.models or SHARED.exists()):
        sys.exit(f"the corpus is not at {SHARED}")
    pairs = [(path, title) for path in arguments.models or models() for title in OPTIMIZERS]
    if not arguments.models:
        pairs.append((hub_model("minilm"), _FUSER))
    jobs = [(*each, arguments.trials, arguments.seed, arguments.keep) for each in pairs]
    totals = {title: Counter() for _, title in pairs}
    with ProcessPoolExecutor() as pool:
        for (path, title), (counts, misses) in zip(pairs, pool.map(score, jobs), strict=True):
            totals[title] += counts
            for miss in misses:
                print(f"{path.name}, {title}: {miss}", flush=True)
    print("| Optimizer | Harmless pairs accused | First cause right | And the only one |\n|---|---|---|---|")
    for title, counted in totals.items():
        right = f"{counted['right']} of {counted['planted']}"
        print(f"| {title} | {counted['accused']} of {counted['pairs']} | {right} | {counted['alone']} |")
    total = sum(totals.values(), Counter())
    print(f"A model could not be optimized or run {total['refused']} times.")
    sys.exit(0 if total["right"] >= TARGET * total["planted"] and not total["accused"] else 1)


if __name__ == "__main__":
    main()
