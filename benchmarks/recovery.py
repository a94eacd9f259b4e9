"""How often is a planted edit reported as exactly that edit? Run as `python -m benchmarks.recovery`."""

import argparse
import random
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

import onnx
from google.protobuf import text_format
from tensorboard.compat.proto.graph_pb2 import GraphDef
from tensorboard.compat.proto.meta_graph_pb2 import MetaGraphDef

import protodump
from benchmarks.inputs import SHARED, table
from benchmarks.planting import OnnxPlanter, TfPlanter, reported_facts
from benchmarks.scrambling import copy_of

LEAST_NODES = 50
TARGETS = {1: 0.99, 5: 0.95}


def read_tf_graph(path, format_name="tf-graph"):
    message, content = (GraphDef if format_name == "tf-graph" else MetaGraphDef)(), path.read_bytes()
    if min(content[:2000]) >= ord("\t") and content[:2000].isascii():
        text_format.Parse(content, message)
    else:
        message.ParseFromString(content)
    return message if format_name == "tf-graph" else message.graph_def


def corpus_models():
    formats = ("onnx", "tf-graph", "tf-meta-graph")
    rows = [row for row in table("expected.tsv") if row["format"] in formats and int(row["nodes"]) >= LEAST_NODES]
    # Edits are not planted in TensorFlow's functions or on constants alone, and five need some room.
    return [row for row in rows if len(_planter(*load(row)).nodes()) >= LEAST_NODES // 2]


def _planter(planter_class, original, seed=0):
    return planter_class(copy_of(original), random.Random(seed))


def load(row):
    path = SHARED / row["path"]
    if row["format"] != "onnx":
        return TfPlanter, read_tf_graph(path, row["format"])
    return OnnxPlanter, OnnxPlanter.prepare(onnx.load(path, load_external_data=False))


def trial(planter_class, original, loaded, edits, seed):
    """The planted facts, the reported ones, and the verdict."""
    planter = _planter(planter_class, original, seed)
    planted = planter.plant(edits)
    edited, names = planter.scrambled()
    report = protodump.diff(loaded, edited, ignore="shape").to_dict()
    return planted, reported_facts(report, names), report["verdict"]


def score(job):
    row, trials, seed = job
    planter_class, original = load(row)
    loaded, counts, misses = protodump.load(original), Counter(), []
    for edits in TARGETS:
        for number in range(trials):
            planted, reported, verdict = trial(planter_class, original, loaded, edits, f"{seed} {edits} {number}")
            counts[edits, "trials"] += 1
            counts[edits, "exact"] += planted == reported
            counts[edits, "false same"] += verdict != "different"
            if planted != reported:
                misses.append(
                    f"  {edits} {number}: missed {sorted(planted - reported)}, extra {sorted(reported - planted)}"
                )
    return counts, misses


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=50, help="for each model and number of edits")
    parser.add_argument("--seed", type=int, default=7)
    parser.add_argument("--misses", action="store_true", help="show each miss")
    arguments = parser.parse_args()
    rows, total = corpus_models(), Counter()
    if not rows:
        sys.exit(f"the corpus is not at {SHARED}")
    with ProcessPoolExecutor() as pool:
        for row, (counts, misses) in zip(
            rows, pool.map(score, [(row, arguments.trials, arguments.seed) for row in rows]), strict=True
        ):
            total += counts
            scores = "  ".join(f"{counts[edits, 'exact']:>3}/{counts[edits, 'trials']}" for edits in TARGETS)
            print(
                f"{scores}  {row['path']}", *(miss[:400] for miss in misses if arguments.misses), sep="\n", flush=True
            )
    met = True
    print(f"{len(rows)} models")
    for edits, target in TARGETS.items():
        exact, trials, false_same = (total[edits, key] for key in ("exact", "trials", "false same"))
        print(f"{edits} planted: {exact} of {trials} exact ({exact / trials:.1%}), {false_same} false 'same'")
        met &= exact >= target * trials and not false_same
    sys.exit(0 if met else 1)


if __name__ == "__main__":
    main()
