"""Event files for TensorBoard, read back with its own loader."""

from collections import Counter

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import protodump
from protodump.printers.tensorboard import write_event_file
from tests.support.running import AFTER, cli, rows


def loaded(folder):
    return EventAccumulator(str(folder)).Reload().Graph()


def test_nodes_inputs_attributes_and_shapes(tmp_path):
    assert cli("export", AFTER, "--tensorboard", "run").returncode == 0
    conv = next(node for node in loaded(tmp_path / "run").node if node.name == "conv2")
    assert (conv.op, list(conv.input), list(conv.attr["strides"].list.i)) == ("Conv", ["act1", "conv2.weight"], [2, 2])
    assert [dim.size for dim in conv.attr["_output_shapes"].list.shape[0].dim] == [-1, 16, 16, 16]


@pytest.mark.parametrize(
    "row", rows("expected.tsv", lambda row: row["path"], lambda row: "no_graph" not in row["path"])
)
def test_every_corpus_file(shared, tmp_path, row):
    model = protodump.load(shared / row["path"])
    write_event_file(model, str(tmp_path))
    nodes = loaded(tmp_path).node
    names = {node.name for node in nodes}
    assert len(names) == len(nodes) and not any(name.startswith("/") for name in names)
    assert all(name.lstrip("^").partition(":")[0] in names for node in nodes for name in node.input)
    assert Counter(node.op for node in nodes) >= Counter(node.op for node in model.nodes())
