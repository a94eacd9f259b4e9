"""GraphDefs, SavedModels and checkpoints."""

import random
import shutil
import struct

import numpy as np
import pytest
from tensorboard.compat.proto import tensor_pb2
from tensorboard.compat.proto.meta_graph_pb2 import MetaGraphDef
from tensorboard.compat.proto.trackable_object_graph_pb2 import TrackableObjectGraph

import protodump
from benchmarks.scrambling import scramble_tf
from protodump.readers.tensorflow.schema import messages
from tests.support.building import constant, found, only, tf_graph, verdict
from tests.support.hostile import table_block, table_of
from tests.support.running import cli, refusal


def escaped(content):
    return '"' + "".join(f"\\{octet:03o}" for octet in content) + '"'


@pytest.mark.parametrize(
    ("dtype", "typed", "content"),
    [
        ("DT_FLOAT", "float_val: [1, 2]", struct.pack("<3f", 1, 2, 2)),
        ("DT_FLOAT", "", bytes(12)),
        ("DT_INT8", "int_val: [-1, 2, 3, 4]", struct.pack("<3b", -1, 2, 3)),
        ("DT_HALF", "half_val: 15360", np.ones(3, np.float16).tobytes()),
        ("DT_UINT32", "uint32_val: 4000000000", struct.pack("<3I", *[4000000000] * 3)),
        ("DT_BOOL", "bool_val: [false, true]", b"\0\1\1"),
        ("DT_COMPLEX64", "scomplex_val: [1, 2]", np.full(3, 1 + 2j, np.complex64).tobytes()),
        ("DT_INT4", "int_val: -4", b"\x0c\xfc\x0c"),
        ("DT_STRING", 'string_val: ["a", "bc"]', b"\1\2\2abcbc"),
    ],
)
def test_each_encoding_of_one_tensor(dtype, typed, content):
    head = f"dtype: {dtype} tensor_shape {{ dim {{ size: 3 }} }}"
    assert verdict(constant(f"{head} {typed}"), constant(f"{head} tensor_content: {escaped(content)}")) == "same"
    other = content[:-1] + bytes([content[-1] ^ 1])
    assert verdict(constant(f"{head} {typed}"), constant(f"{head} tensor_content: {escaped(other)}")) == "different"


def test_a_fill_is_never_expanded(monkeypatch):
    import tracemalloc

    # Each thread holds pieces of its own.
    monkeypatch.setattr("protodump.base.cores.core_count", lambda: 1)
    old, new = (
        constant(f"dtype: DT_FLOAT tensor_shape {{ dim {{ size: 50000000 }} }} float_val: [{first}, 2]")
        for first in (1, 3)
    )
    only(constant("dtype: DT_FLOAT float_val: 1"), constant("dtype: DT_FLOAT float_val: 2"))
    tracemalloc.start()
    delta = only(old, new)["delta"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (delta["changed"], delta["max_at"]) == (1, [0]) and peak < 20_000_000


def test_a_lone_tensor():
    message = tensor_pb2.TensorProto(dtype="DT_FLOAT", tensor_shape={"dim": [{"size": 2}]}, float_val=[1, 2])
    loaded = protodump.load(message.SerializeToString())
    assert (loaded.format, loaded.variables[0].values()) == ("tf-tensor", [1, 2])


SHAPES = ["", "unknown_rank: true", "dim { size: -1 }", 'dim { size: -1 name: "n" }', "dim { size: 1 }"]


@pytest.mark.parametrize("first", range(len(SHAPES)))
def test_shapes_keep_their_meaning(first):
    def shaped(shape):
        shapes = f"list {{ shape {{ {shape} }} }}"
        return tf_graph(f'node {{ name: "y" op: "Any" attr {{ key: "_output_shapes" value {{ {shapes} }} }} }}')

    for other in SHAPES[first + 1 :]:
        assert only(shaped(SHAPES[first]), shaped(other))["category"] == "shape"


def test_an_empty_placeholder_shape_in_an_old_graph_is_any_rank():
    def placeholder(shape, producer):
        return tf_graph(
            f'node {{ name: "x" op: "Placeholder" attr {{ key: "shape" value {{ shape {{ {shape} }} }} }} }}'
            f" versions {{ producer: {producer} }}"
        )

    assert verdict(placeholder("", 21), placeholder("unknown_rank: true", 21)) == "same"
    assert verdict(placeholder("", 22), placeholder("unknown_rank: true", 22)) == "different"


def wired(inputs, attribute=""):
    sources = 'node { name: "a" op: "Split" } node { name: "b" op: "NoOp" } '
    sources += 'node { name: "end" op: "NoOp" input: ["^a", "^b"] }'
    return tf_graph(f'{sources} node {{ name: "y" op: "MatMul" input: {inputs} {attribute} }}')


def test_ports_and_control_edges():
    assert verdict(wired(["a", "^a", "^b"]), wired(["a:0", "^b", "^a"])) == "same"
    assert only(wired(["a"]), wired(["a:1"]))["field"] == "inputs"
    assert only(wired(["a"]), wired(["a", "^b"]))["field"] == "control inputs"


@pytest.mark.parametrize(
    ("key", "content", "expected"),
    [
        ("transpose_a", "b: false", "same"),
        ("transpose_a", "b: true", "different"),
        ("_gradient_op_type", 's: "x"', "same"),
        ("_XlaCluster", 's: "x"', "different"),
    ],
)
def test_defaults_and_bookkeeping(key, content, expected):
    assert verdict(wired(["a"]), wired(["a"], f'attr {{ key: "{key}" value {{ {content} }} }}')) == expected


def test_a_variables_name_matters_only_where_it_is_shared():
    def handles(*names):
        attributes = [f'attr {{ key: "shared_name" value {{ s: "{name}" }} }}' for name in names]
        return tf_graph(
            "".join(f'node {{ name: "v{at}" op: "VarHandleOp" {each} }}' for at, each in enumerate(attributes))
        )

    assert verdict(handles("dense", "dense_1"), handles("dense_2", "dense_3")) == "same"
    assert verdict(handles("dense", "dense_1"), handles("dense", "dense")) == "different"


def test_named_outputs_in_a_function():
    def returning(result):
        return tf_graph(f"""library {{ function {{ signature {{ name: "f" output_arg {{ name: "r" }} }}
            node_def {{ name: "s" op: "Switch" }} ret {{ key: "r" value: "{result}" }} }} }}""")

    assert only(returning("s:output_true:0"), returning("s:output_false:0"))["graph"] == "function:f"


@pytest.fixture
def saved(shared, tmp_path):
    def copy(name, edit=None):
        folder = shutil.copytree(
            shared / "corpus/tf/saved_model" / name, tmp_path / name, copy_function=shutil.copyfile
        )
        for each in (folder, *folder.rglob("*")):
            each.chmod(0o755)
        if edit:
            message = messages()["SavedModel"].FromString((folder / "saved_model.pb").read_bytes())
            edit(message.meta_graphs)
            (folder / "saved_model.pb").write_bytes(message.SerializeToString())
        return shared / "corpus/tf/saved_model" / name, folder

    return copy


def test_stripped_defaults_are_no_change(saved):
    stripped = []

    def strip(graphs):
        defaults = {
            (op.name, a.name): a.default_value
            for op in graphs[0].meta_info_def.stripped_op_list.op
            for a in op.attr
            if a.HasField("default_value")
        }
        for node in graphs[0].graph_def.node:
            for key in [key for key in node.attr if defaults.get((node.op, key)) == node.attr[key]]:
                stripped.append(key)
                del node.attr[key]

    assert verdict(*saved("tf1_mnist_lr", strip)) == "same" and len(stripped) > 20


def test_a_changed_default_matters_only_to_nodes_that_rely_on_it():
    def meta_graph(default, stated=""):
        op = {"name": "Any", "attr": [{"name": "k", "default_value": {"i": default}}]}
        graph = tf_graph(f'node {{ name: "y" op: "Any" {stated} }}')
        return MetaGraphDef(graph_def=graph, meta_info_def={"stripped_op_list": {"op": [op]}})

    assert only(meta_graph(1), meta_graph(2))["field"] == "k"
    stated = 'attr { key: "k" value { i: 7 } }'
    assert verdict(meta_graph(1, stated), meta_graph(2, stated)) == "same"


def test_signatures_are_the_interface(saved):
    def rename(graphs):
        graphs[0].signature_def["extra"].CopyFrom(graphs[0].signature_def["serving_default"])

    old, new = saved("tf2_half_plus_two", rename)
    assert {(c["category"], c["kind"], c["breaking"]) for c in found(old, new)} == {("interface", "added", False)}
    assert verdict(new, old, fail_on="breaking") == "different"


def test_assets_are_compared(saved):
    old, new = saved("tf2_half_plus_two")
    (new / "assets/foo.txt").write_text("another vocabulary")
    assert only(old, new)["field"] == "assets/foo.txt"


@pytest.mark.parametrize("name", ["tf1_half_plus_two", "tf2_half_plus_two"])
def test_missing_variables_are_not_compared(saved, name):
    old, new = saved(name)
    shutil.rmtree(new / "variables")
    assert "variables.index" in refusal("diff", old, new)
    assert verdict(old, new, ignore="weights") == "allowed"


def test_several_meta_graphs(saved):
    def edit_training(graphs):
        next(graph for graph in graphs if "train" in graph.meta_info_def.tags).graph_def.node[0].device = "/gpu:7"

    old, new = saved("tf1_two_metagraphs", edit_training)
    assert "2 meta graphs" in cli("info", old).err
    assert [cli("diff", old, new, *tags).returncode for tags in ([], ["--tags", "train"], ["--tags", "serve"])] == [
        1,
        1,
        0,
    ]
    assert "'serve'" in refusal("info", old, "--tags", "eval")


def test_a_checkpoint_on_its_own(shared):
    old, new = (shared / "pairs" / name / "variables" for name in ("saved", "saved_one_weight"))
    for suffix in ("", "variables", "variables.index"):
        assert only(old / suffix, new / suffix)["delta"]["max_at"] == [2, 3]
    strings = protodump.load(shared / "corpus/tf/bundle/old_string_tensors").variables
    assert all(len(each.values()) == each.count for each in strings) and any(each.dtype == "string" for each in strings)


def test_a_meta_graph_finds_its_checkpoint(shared):
    assert [
        each.name for each in protodump.load(shared / "corpus/tf/meta/regression_checkpoint/model.meta").variables
    ] == ["W", "b"]


def test_a_partitioned_variable(tmp_path):
    # The keys are those that TensorFlow 2.22 writes for a [200, 70] variable in three parts.
    keys = [b"\x80\xc0C\x80\xc0F", b"\xc0C\xc0C\x80\xc0F", b"\xc0\x86\xc0B\x80\xc0F"]
    spans, values = [(0, 67), (67, 67), (134, 66)], np.arange(200 * 70, dtype=np.float32)

    def entry(rows, **fields):
        return messages()["BundleEntry"](
            dtype=1, shape={"dim": [{"size": rows}, {"size": 70}]}, **fields
        ).SerializeToString()

    parts = [
        (b"\0emb\0\1\1\2" + key, entry(rows, offset=start * 280, size=rows * 280))
        for key, (start, rows) in zip(keys, spans, strict=True)
    ]
    slices = [{"extent": [{"start": start, "length": rows}, {"length": 70}]} for start, rows in spans]
    (tmp_path / "m.index").write_bytes(
        table_of(table_block([(b"", b"\x08\x01"), *parts, (b"emb", entry(200, slices=slices))]))
    )
    (tmp_path / "m.data-00000-of-00001").write_bytes(values.tobytes())
    (variable,) = protodump.load("m").variables
    assert (variable.name, variable.shape, variable.data.whole()) == ("emb", (200, 70), values.tobytes())


@pytest.mark.parametrize(("holder", "expected"), [("_all_variables", "same"), ("variables", "different")])
def test_only_the_list_that_keras_fills_from_a_set_has_no_order(holder, expected):
    def exported(order):
        members = [{"node_id": node_id, "local_name": str(at)} for at, node_id in enumerate(order)]
        nodes = [{"children": [{"node_id": 1, "local_name": holder}]}, {"children": members}]
        objects = TrackableObjectGraph(nodes=nodes).SerializeToString()
        graph = constant(f"dtype: DT_STRING string_val: {escaped(objects)}")
        return MetaGraphDef(graph_def=graph, object_graph_def={"nodes": nodes}, saver_def={"save_tensor_name": "y:0"})

    assert verdict(exported([2, 3]), exported([3, 2])) == expected


@pytest.mark.parametrize("name", ["tf2_half_plus_two", "tf2_keras_regression", "tf2_multi_signature"])
def test_a_saved_model_renamed_and_shuffled_is_the_same(saved, name):
    def scramble(graphs):
        meta = graphs[0]
        fed = {info.name for each in meta.signature_def.values() for info in each.inputs.values()}
        kept = {
            node.name
            for node in meta.graph_def.node
            if node.op.startswith("Placeholder") and f"{node.name}:0" not in fed
        }
        scrambled, names = scramble_tf(meta.graph_def, random.Random(0), kept)
        meta.graph_def.CopyFrom(scrambled)

        def renamed(reference):
            node, colon, port = reference.partition(":")
            return names[node] + colon + port

        infos = [
            info
            for each in meta.signature_def.values()
            for side in (each.inputs, each.outputs)
            for info in side.values()
        ]
        mentions = [(info, "name") for info in (*infos, *(asset.tensor_info for asset in meta.asset_file_def))]
        mentions += [(meta.saver_def, "save_tensor_name"), (meta.saver_def, "restore_op_name")]
        mentions += [(each.constant, "operation") for each in meta.object_graph_def.nodes if each.HasField("constant")]
        for holder, field in mentions:
            setattr(holder, field, renamed(getattr(holder, field)))
        for collection in meta.collection_def.values():
            if collection.HasField("node_list"):
                collection.node_list.value[:] = map(renamed, list(collection.node_list.value))

    assert found(*saved(name, scramble)) == []


def test_a_damaged_index_is_refused(shared, tmp_path):
    content = bytearray((shared / "pairs/saved/variables/variables.index").read_bytes())
    content[20] ^= 1
    (tmp_path / "v.index").write_bytes(content)
    assert "checksum" in refusal("info", "v.index")
