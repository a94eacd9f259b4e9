"""Event files, written here with TensorBoard's own writer."""

import io
import random

import pytest
from tensorboard.compat.proto.config_pb2 import RunMetadata
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter

import protodump
from benchmarks.scrambling import scramble_tf
from protodump.readers.tensorflow.records import frame
from tests.support.building import only, tf_graph, verdict
from tests.support.running import cli, refusal, strict_json


def graph_event(op, time):
    return Event(wall_time=time, graph_def=tf_graph(f'node {{ name: "n" op: "{op}" }}').SerializeToString())


SCALAR = Event(wall_time=9, summary={"value": [{"tag": "loss", "simple_value": 1}]})


def records(*events):
    stream = io.BytesIO()
    writer = RecordWriter(stream)
    for event in (Event(wall_time=0.5, file_version="brain.Event:2"), *events):
        writer.write(event.SerializeToString())
    return stream.getvalue()


def ops_of(*arguments):
    done = cli("info", "--json", *arguments)
    return list(strict_json(done.out)["ops"]), done.err


def test_the_newest_graph_of_a_run_unless_another_is_chosen(tmp_path):
    (tmp_path / "events.out.tfevents.b").write_bytes(records(graph_event("First", 1), graph_event("Second", 2)))
    (tmp_path / "events.out.tfevents.a").write_bytes(records(graph_event("Third", 3), SCALAR))
    ops, warning = ops_of(".")
    assert ops == ["Third"] and "3 graphs" in warning and "--graph" in warning
    assert ops_of(".", "--graph", 1) == (["First"], "")
    assert cli("diff", ".", ".", "--graph", 1, "--graph", 2).returncode == 1
    assert "1 to 3" in refusal("info", ".", "--graph", 4)


def test_a_trace_of_two_functions_is_one_graph():
    graphs = [
        tf_graph(f'node {{ name: "a" op: "_Arg" }} node {{ name: "n" op: "{op}" input: "a" }}') for op in ("F", "G")
    ]
    run = RunMetadata(function_graphs=[{"pre_optimization_graph": graph} for graph in graphs])
    value = {
        "metadata": {"plugin_data": {"plugin_name": "graph_run_metadata"}},
        "tensor": {"string_val": [run.SerializeToString()]},
    }
    nodes = protodump.load(records(Event(wall_time=1, summary={"value": [value]}))).nodes()
    assert [(node.op, node.inputs) for node in nodes if node.inputs] == [("F", ["graph_1/a"]), ("G", ["graph_2/a"])]


@pytest.mark.parametrize(
    "run", ["tf1_estimator_2016", "tf1_while", "tf2_keras_2020", "torch_resnet_3graphs", "torch_vit"]
)
def test_renamed_and_shuffled_is_the_same(shared, run):
    original = protodump.load(shared / "corpus/tfevents" / run)
    graph = original.document.message
    kept = {node.name for node in graph.node if node.op == "IO Node"} or None
    scrambled = scramble_tf(graph, random.Random(0), kept)[0]
    assert verdict(original, records(Event(wall_time=1, graph_def=scrambled.SerializeToString()))) == "same"


@pytest.mark.parametrize("cut", [2, 10, 35])
def test_a_file_still_being_written(tmp_path, cut):
    (tmp_path / "live").write_bytes(records(graph_event("Whole", 1), SCALAR)[:-cut])
    ops, warning = ops_of("live")
    assert ops == ["Whole"] and f"offset {len(records(graph_event('Whole', 1)))}, is truncated" in warning


@pytest.mark.parametrize("at", [3, 15])
def test_a_damaged_record_gives_its_offset(tmp_path, at):
    offset = len(records(graph_event("Whole", 1)))
    content = bytearray(records(graph_event("Whole", 1), graph_event("Later", 2)))
    content[offset + at] ^= 1
    (tmp_path / "bad").write_bytes(content)
    assert f"offset {offset} is damaged" in refusal("info", "bad")
    assert ops_of("bad", "--graph", 1)[0] == ["Whole"]


def test_no_graph_says_what_is_there(tmp_path):
    (tmp_path / "scalars").write_bytes(records(SCALAR, SCALAR))
    assert "2 scalars" in refusal("dump", "scalars")


def pytorch_graph(first=1, stride=2, order=("x", "y")):
    return records(
        Event(
            wall_time=1,
            graph_def=tf_graph(f"""
        node {{ name: "input/x.{first}" op: "IO Node" }} node {{ name: "input/y" op: "IO Node" }}
        node {{ name: "output/output.1" op: "IO Node" input: "Net/{first + 2}" }}
        node {{ name: "Net/{first + 1}" op: "prim::Constant"
               attr {{ key: "attr" value {{ s: "{{ value : {stride}}}" }} }} }}
        node {{ name: "Net/{first + 2}" op: "aten::sub"
               input: {[f"input/x.{first}" if each == "x" else "input/y" for each in order]}
               input: ["Net/{first + 1}", "Net/self.{first}"] }}""").SerializeToString(),
        )
    )


def test_pytorch_counters_are_names_and_its_constants_are_settings():
    assert verdict(pytorch_graph(), pytorch_graph(first=40)) == "same"
    change = only(pytorch_graph(), pytorch_graph(first=40, stride=3))
    assert (change["category"], change["before"], change["after"]) == ("attribute", 2, 3)
    assert only(pytorch_graph(), pytorch_graph(order=("y", "x")))["kind"] == "rewired"


def test_a_graph_and_damage_are_found_among_thousands_of_scalars():
    scalars = [
        Event(wall_time=1, step=at, summary={"value": [{"tag": "loss", "simple_value": at}]}) for at in range(9000)
    ]
    both = Event(wall_time=2, step=5, summary=scalars[0].summary).SerializeToString()
    both += Event(graph_def=graph_event("Joined", 2).graph_def).SerializeToString()
    content = records(*scalars, graph_event("Late", 1), *scalars)
    assert [each.op for each in protodump.load(content).nodes()] == ["Late"]
    assert [each.op for each in protodump.load(content + frame(both)).nodes()] == ["Joined"]
    damaged = bytearray(content)
    damaged[-500] ^= 1
    with pytest.raises(protodump.ProtodumpError, match="checksum"):
        protodump.load(bytes(damaged))
    with pytest.raises(protodump.ProtodumpError, match="holds 9,000 scalars"):
        protodump.load(records(*scalars))
