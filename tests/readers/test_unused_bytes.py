"""No reader passes over content that it cannot account for. Padding is no change."""

import io
import shutil
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from tensorboard.compat.proto.event_pb2 import Event

import protodump
from benchmarks.inputs import ROOT
from protodump.readers.tensorflow.records import frame
from tests.support import mobile_files
from tests.support import weight_files as writing
from tests.support.building import noise, only, save_with_side_file, tf_graph, verdict, weighted
from tests.support.hostile import SAMPLES, table_block, table_of
from tests.support.running import cli, run

TENSORFLOW, WEIGHTS = ROOT / "fixtures/tensorflow", {"w": noise(3, 5), "b": noise(3)}
NET = mobile_files.COREML / "net.mlpackage"
ONE_FILE = {
    name: SAMPLES[name]
    for name in ("pytorch", "legacy pytorch", "safetensors", "gguf", "tflite", "tfevents", "smaug", "smaug-params")
} | {"V1 checkpoint": (TENSORFLOW / "before/v1.ckpt").read_bytes()}


def outcome(old, new):
    try:
        return verdict(old, new)
    except protodump.ProtodumpError:
        return "refused"


def with_more(content):
    """Pairs of files that differ only in what was put around the content."""
    for one, other in ((b"", b"x"), (b"x", b"y"), (b"first" * 20, b"other" * 20), (b"", content)):
        yield content + one, content + other
        yield one + content, other + content


@pytest.mark.parametrize("name", ONE_FILE)
def test_content_around_a_file(name):
    content = ONE_FILE[name]
    pairs = list(with_more(content))
    # The same event twice is that graph logged twice.
    for old, new in pairs[:-2] if name == "tfevents" else pairs:
        assert outcome(old, new) != "same", (len(old), len(new))


def onnx_with_data(folder):
    return save_with_side_file(weighted(noise(40, 40)), folder / "m.onnx"), folder / "m.onnx.data"


def package(folder):
    return shutil.copytree(NET, folder), folder / mobile_files.WEIGHT_FILE


def checkpoint_data(folder):
    return shutil.copytree(TENSORFLOW / "before/saved", folder), next(folder.glob("variables/*.data-*"))


def checkpoint_index(folder):
    return shutil.copytree(TENSORFLOW / "before/saved", folder), folder / "variables/variables.index"


@pytest.mark.parametrize("make", [package, checkpoint_data, checkpoint_index])
def test_content_around_a_side_file(make):
    (old, old_file), (new, new_file) = make(Path("old")), make(Path("new"))
    assert verdict(old, new) == "same"
    for before, after in with_more(old_file.read_bytes()):
        old_file.write_bytes(before), new_file.write_bytes(after)
        assert outcome(old, new) != "same", (len(before), len(after))


@pytest.mark.parametrize("make", [onnx_with_data, package, checkpoint_data])
def test_zeros_behind_a_side_file_are_padding(make):
    (old, _), (new, file) = make(Path("old")), make(Path("new"))
    file.write_bytes(file.read_bytes() + bytes(5000))
    assert verdict(old, new) == "same"


@pytest.mark.parametrize("name", ["pytorch", "legacy pytorch", "gguf"])
def test_unused_bytes_are_named_and_kept_in_a_snapshot(name):
    content = SAMPLES[name]
    assert verdict(content, content + bytes(30)) == verdict(content + b"more", content + b"more") == "same"
    change = only(content, content + b"more")
    assert (change["category"], change["field"], change["after"][:4]) == ("other", "unused bytes", "4 B ")
    plain, longer = (protodump.dump(file, "json").encode() for file in (content, content + b"more"))
    assert verdict(longer, content + b"more") == "same"
    assert verdict(plain, content + b"more") == verdict(longer, content + b"else") == "different"


def test_a_data_file_that_was_saved_into_twice():
    old, _ = onnx_with_data(Path("old"))
    new, _ = onnx_with_data(Path("new"))
    onnx.save(weighted(noise(40, 40)), new, save_as_external_data=True, location="m.onnx.data", size_threshold=0)
    result = protodump.diff(old, new)
    (change,) = result.changes
    assert (result.exit_code, change.category) == (0, "metadata") and change.after.startswith("6,400 B")


def test_content_between_the_tensors_of_a_gguf_file():
    content = writing.gguf({"b": WEIGHTS["b"], "w": WEIGHTS["w"]})
    at = content.index(WEIGHTS["b"].tobytes()) + WEIGHTS["b"].nbytes
    assert only(content, content[:at] + b"x" + content[at + 1 :])["field"] == "unused bytes"


def test_content_that_no_table_of_a_flatbuffer_points_at():
    content = SAMPLES["tflite"]

    def with_hidden(hidden):
        root = int.from_bytes(content[:4], "little") + len(hidden)
        return root.to_bytes(4, "little") + content[4:8] + hidden + content[8:]

    assert verdict(content, with_hidden(bytes(16))) == "same"
    assert only(content, with_hidden(b"x" * 16))["field"] == "unused bytes"


def with_entry(archive, name, content, comment=b""):
    file = io.BytesIO(archive)
    with zipfile.ZipFile(file, "a") as zipped:
        zipped.writestr(name, content)
        zipped.comment = comment
    return file.getvalue()


def test_content_behind_the_labels_of_a_tflite_file():
    labelled = with_entry(SAMPLES["tflite"], "labels.txt", "cat")
    assert only(labelled, labelled + b"more")["field"] == "unused bytes"


@pytest.mark.parametrize("name", ["m/data/unknown", "m/notes.txt", "elsewhere/data/w", "m/folder/"])
def test_unknown_members_of_an_archive(name):
    content = writing.pytorch(WEIGHTS)
    assert verdict(with_entry(content, name, "one"), with_entry(content, name, "two")) == "different"


def test_other_places_in_an_archive():
    plain = writing.tensor_pickle("w", 2, (2,), (1,))
    content = writing.archive(plain, w=bytes(8))
    assert verdict(content, with_entry(content, "m/version", "3")) == "same"
    assert verdict(content, with_entry(content, "m/version", "3", b"a comment")) == "different"
    assert verdict(content, writing.archive(plain, w=bytes(8) + b"more")) == "different"
    assert verdict(content, writing.archive(plain + b".more", w=bytes(8))) == "different"
    with pytest.raises(protodump.ProtodumpError, match="several archives"):
        protodump.load(content + content)


@pytest.mark.parametrize("shape", [b"%b0%b", b"%b%b"], ids=["popped", "left below"])
def test_a_call_whose_result_a_pickle_drops(shape):
    plain, call = writing.tensor_pickle("w", 2, (2,), (1,)), b"cbuiltins\nprint\n(" + writing.pickled("hello") + b"tR"
    change = only(writing.archive(plain, w=bytes(8)), writing.archive(shape % (call, plain), w=bytes(8)))
    assert change["field"] == "discarded values" and "builtins.print" in str(change["after"])


def test_the_ways_of_writing_a_zip_archive_are_no_change(torch):
    torch.save({name: torch.tensor(values) for name, values in WEIGHTS.items()}, "m.pt")
    with zipfile.ZipFile("m.pt") as saved, zipfile.ZipFile("long.pt", "w", zipfile.ZIP_DEFLATED) as again:
        for name in saved.namelist():
            with again.open(name, "w", force_zip64=True) as entry:
                entry.write(saved.read(name))
    assert verdict("m.pt", "long.pt") == verdict("m.pt", writing.pytorch(WEIGHTS)) == "same"


def test_an_entry_of_a_checkpoint_that_no_variable_lists():
    def index(content):
        return table_of(table_block([(b"", b"\x08\x01"), (b"\0stray", content)]))

    assert only(index(b"one"), index(b"two"))["field"] == "unused bytes"


def test_damaged_data_of_a_checkpoint():
    folder, file = checkpoint_data(Path("new"))
    largest = max(protodump.load(folder).variables, key=lambda variable: variable.nominal_bytes).data.whole()
    file.write_bytes(file.read_bytes().replace(largest, largest[:-4] + np.float32(0.125).tobytes()))
    result = protodump.diff(TENSORFLOW / "before/saved", folder)
    assert result.exit_code and "checksum is wrong" in result.not_compared[0].reason
    assert cli("check", folder).returncode


def logged(*ops, time=1):
    graphs = (tf_graph(f'node {{ name: "n" op: "{op}" }}').SerializeToString() for op in ops)
    return b"".join(frame(Event(wall_time=time + at, graph_def=g).SerializeToString()) for at, g in enumerate(graphs))


def test_every_graph_of_an_event_file_counts():
    assert only(logged("Generator", "Critic"), logged("Other", "Critic"))["field"] == "other graphs"
    assert verdict(logged("Critic", "Critic"), logged("Critic")) == "same"


def test_a_run_that_started_again_replaces_its_graphs():
    Path("run").mkdir()
    Path("run/events.out.tfevents.1").write_bytes(logged("Draft"))
    Path("run/events.out.tfevents.2").write_bytes(logged("Final", time=2))
    assert verdict("run", logged("Final")) == "same"


def test_a_cut_record_matters_only_if_it_may_be_a_graph():
    scalar = frame(Event(wall_time=9, summary={"value": [{"tag": "loss", "simple_value": 1}]}).SerializeToString())
    assert verdict(logged("A"), logged("A") + scalar + scalar[:-6]) == "same"
    result = protodump.diff(logged("A"), logged("A", "B")[:-6])
    assert result.verdict == "incomplete" and "newer graph" in result.not_compared[0].reason


def test_a_side_file_that_is_unchanged_is_not_downloaded(repo):
    message = weighted(noise(40, 40))
    save_with_side_file(message, repo / "m.onnx")
    Path("m.onnx.data").write_text(f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 9000\n")
    for producer in ("one", "two"):
        message.producer_name = producer
        onnx.save(message, "m.onnx")
        run("git", "add", "-A"), run("git", "commit", "-qm", producer)
    assert cli("git", "diff", "HEAD^!").returncode == 0
