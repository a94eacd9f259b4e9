"""Core ML. fixtures/make_coreml.py wrote the files, and the values that coremltools gives back for them."""

import json
import struct
from pathlib import Path

import numpy as np
import pytest

import protodump
from tests.support import weight_files
from tests.support.building import found, only, verdict
from tests.support.mobile_files import COREML, SPEC, WEIGHT_FILE, copied, operations, real_values, spec_of, totals
from tests.support.running import refusal

NET = COREML / "net.mlpackage"


def edited(name, edit):
    edit(spec := spec_of(COREML / f"{name}.mlmodel"))
    return spec.SerializeToString()


def named(spec, name):
    return next(each for each in operations(spec) if each.outputs and each.outputs[0].name == name)


def test_a_stride_reads_as_an_attribute_of_its_layer():
    change = next(each for each in found(NET, COREML / "net.stride.mlpackage") if each["category"] != "shape")
    assert [change[key] for key in ("category", "field", "before", "after")] == ["attribute", "strides", [1, 1], [2, 2]]
    assert change["layer"] == "stem"


@pytest.mark.parametrize("name", ["ios16", "ios18"])
def test_compressed_weights_are_those_that_coremltools_gives_back(name):
    path = COREML / f"{name}.mlpackage"
    ours, matrices = real_values(path), [each.inputs[1] for each in protodump.load(path).nodes() if each.op == "linear"]
    for own, expected in zip(matrices, np.load(COREML / f"{name}.npz").values(), strict=True):
        assert np.array_equal(ours[own], expected), own
    plain = COREML / f"{name}.plain.mlpackage"
    changes = [each for each in found(plain, path) if each["category"] not in ("name", "metadata")]
    assert [(each["category"], each["delta"]["dequantized"]) for each in changes] == [("weights", True)] * len(matrices)
    assert totals(path)["parameters"] == totals(plain)["parameters"] == len(matrices) * (12 * 12 + 12)


def test_quantized_layers_are_those_that_coremltools_gives_back():
    expected = np.load(COREML / "network.npz")
    assert len(expected) == 15
    for key, values in expected.items():
        mode, name = key.split()
        assert np.array_equal(real_values(COREML / f"network.{mode}.mlmodel")[name].ravel(), values), key
    shapes = {name: each.shape for name, each in real_values(COREML / "network.linear3.mlmodel").items()}
    assert [shapes[f"{each}/weights"] for each in ("conv", "deconv", "fc")] == [(5, 3, 2, 3), (5, 2, 2, 3), (3, 50)]


def stored_values(spec):
    for operation in (each for each in operations(spec) if each.type.startswith("constexpr_")):
        yield from (value for key, value in operation.attributes.items() if key not in ("name", "axis", "shape"))
        bindings = (
            each for key, argument in operation.inputs.items() if key != "vector_axis" for each in argument.arguments
        )
        yield from (each.value for each in bindings if each.HasField("value"))


@pytest.mark.parametrize("name", ["ios16", "ios18"])
def test_no_scale_table_or_mask_changes_unseen(name):
    old, path = protodump.load(COREML / f"{name}.mlpackage"), copied(name)
    snapshot, spec = protodump.load(protodump.dump(old, "json").encode()), spec_of(path)
    count, original = len(list(stored_values(spec))), (path / WEIGHT_FILE).read_bytes()
    assert count > 8
    for at in range(count):
        value, weights = list(stored_values(spec := spec_of(COREML / f"{name}.mlpackage")))[at], bytearray(original)
        if value.HasField("blobFileValue"):
            weights[struct.unpack_from("<Q", weights, value.blobFileValue.offset + 16)[0]] ^= 1
        else:
            stored = value.immediateValue.tensor.bytes
            stored.values = bytes([stored.values[0] ^ 1]) + stored.values[1:]
        (path / SPEC).write_bytes(spec.SerializeToString())
        (path / WEIGHT_FILE).write_bytes(weights)
        # A mask with one more place no longer fits its values.
        assert verdict(old, path) in ("different", "incomplete") and verdict(snapshot, path) == "different"


def test_a_changed_table_is_measured_in_real_units():
    def edit(spec):
        table = spec.neuralNetwork.layers[0].convolution.weights.quantization.lookupTableQuantization
        table.floatValue[0] -= 0.25

    old, new = COREML / "network.linear_lut5.mlmodel", edited("network.linear_lut5", edit)
    assert only(old, new)["delta"]["max_abs"] == pytest.approx(0.25)
    assert (verdict(old, new, atol=0.2), verdict(old, new, atol=0.3)) == ("different", "allowed")


def test_identifiers_dates_and_offsets_are_no_change():
    def edit(spec):
        spec.description.metadata.userDefined["com.github.apple.coremltools.conversion_date"] = "2031-01-01"
        for value in (each.attributes["val"] for each in operations(spec) if "val" in each.attributes):
            if value.HasField("blobFileValue"):
                record = weights[value.blobFileValue.offset :][:64]
                weights[value.blobFileValue.offset : value.blobFileValue.offset + 64] = bytes(64)
                value.blobFileValue.offset = len(weights)
                weights.extend(record)

    weights = bytearray((NET / WEIGHT_FILE).read_bytes())
    path = copied("net", edit=edit)
    (path / WEIGHT_FILE).write_bytes(weights)
    manifest = json.loads((path / "Manifest.json").read_text())
    manifest["itemInfoEntries"] = {key[::-1]: each for key, each in manifest["itemInfoEntries"].items()}
    manifest["rootModelIdentifier"] = manifest["rootModelIdentifier"][::-1]
    (path / "Manifest.json").write_text(json.dumps(manifest), encoding="utf-8-sig")
    (path / "Data/.DS_Store").write_bytes(b"\0")
    assert found(NET, path, fail_on="all") == []
    assert verdict(NET, path / SPEC) == "same"


def test_other_files_and_properties_are_compared():
    path = copied("net", edit=lambda spec: spec.description.metadata.userDefined.update(classes="cat,dog"))
    assert verdict(NET, path) == "different" and verdict(NET, path, ignore_properties="classes") != "different"
    (copied("net", "other.mlpackage") / "Data/labels.txt").write_text("cat")
    assert only(NET, "other.mlpackage")["field"] == "Data/labels.txt"


@pytest.mark.parametrize(
    ("damage", "says"),
    [
        (lambda content: None, "weight.bin does not exist"),
        (lambda content: content[:-9], "cut short"),
        (lambda content: content.replace(b"\xef\xbe\xad\xde", bytes(4)), "has no weight at byte 64"),
        (
            lambda content: content.replace(b"\xad\xde\x02", b"\xad\xde\x0e"),
            "has int32 where the model expects float32",
        ),
    ],
)
def test_a_damaged_weight_file_is_not_compared(damage, says):
    file = copied("net") / WEIGHT_FILE
    content = damage(file.read_bytes())
    file.unlink() if content is None else file.write_bytes(content)
    result = protodump.diff(NET, "copy.mlpackage")
    assert result.verdict == "incomplete" and says in result.report(width=300)


def test_every_byte_of_a_weight_files_records():
    old, file = protodump.load(COREML / "before.mlpackage"), copied("before") / WEIGHT_FILE
    content, unseen = file.read_bytes(), []
    for at in range(len(content)):
        file.write_bytes(content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :])
        unseen += [at] if verdict(old, "copy.mlpackage") == "same" else []
    # The count of records, which the program does not use, and what is reserved.
    assert unseen == [*range(4), *range(8, 64), *range(88, 128)]


@pytest.mark.parametrize(
    ("manifest", "says"),
    [
        ("{", "not a JSON object"),
        ("{}", "no proper itemInfoEntries"),
        ('{"itemInfoEntries": {}, "rootModelIdentifier": "a"}', "which item is the model"),
        ('{"itemInfoEntries": {"a": {"path": "../../m"}}, "rootModelIdentifier": "a"}', "outside the model's folder"),
        ('{"itemInfoEntries": {"a": {"path": "gone"}}, "rootModelIdentifier": "a"}', "Data/gone does not exist"),
    ],
)
def test_a_damaged_manifest(manifest, says):
    (copied("net") / "Manifest.json").write_text(manifest)
    with pytest.raises(protodump.ProtodumpError, match=f"copy.mlpackage .*{says}"):
        protodump.load("copy.mlpackage")


def test_another_programs_manifest():
    Path("app").mkdir()
    Path("app/Manifest.json").write_text('{"name": "app"}')
    assert "is not a Core ML package's" in refusal("info", "app")


def test_an_edit_within_a_block():
    def edit(spec):
        (holder,) = (each for each in operations(spec) if each.type == "cond")
        constant = next(each for each in holder.blocks[0].operations if each.type == "const")
        constant.attributes["val"].immediateValue.tensor.ints.values[0] = 0

    change = only(COREML / "blocks.mlpackage", copied("blocks", edit=edit))
    assert (change["field"], change["before"], change["after"]) == ("axis", 1, 0) and "blocks[0]" in change["graph"]


def test_operands_are_known_by_their_names():
    def rename(spec):
        inputs = named(spec, "y").inputs
        inputs["z"].CopyFrom(inputs["y"])
        del inputs["y"]

    assert verdict(COREML / "before.mlpackage", copied("before", edit=rename)) == "different"


def test_a_state_that_is_written_before_it_is_read():
    def write_first(spec):
        listed = operations(spec)
        listed.sort(key=lambda each: each.type != "write_state")

    assert verdict(COREML / "state.mlpackage", copied("state", edit=write_first)) == "different"


def test_functions_are_entry_points_and_share_their_weights():
    def drop(spec):
        del spec.mlProgram.functions["prompt"]
        spec.description.functions.remove(next(each for each in spec.description.functions if each.name == "prompt"))

    both, one = COREML / "functions.mlpackage", copied("functions", edit=drop)
    assert [each.name for each in protodump.load(both).graph.inputs] == ["extend/x", "prompt/x"]
    assert verdict(both, one, fail_on="breaking") == "different" and verdict(one, both, fail_on="breaking") == "allowed"
    # Each keeps its own bias of zeros, which is too small for the file of weights.
    assert totals(both)["parameters"] == 16 + 2 * 4


def test_a_branch_that_writes_another_name():
    def edit(spec):
        spec.neuralNetwork.layers[0].branch.elseBranch.layers[0].output[0] = "b"

    assert verdict(COREML / "branch.mlmodel", edited("branch", edit)) == "different"


def test_a_pipeline_keeps_its_networks_weights_and_its_trees():
    def edit(spec):
        network, trees = spec.pipelineRegressor.pipeline.models
        network.neuralNetwork.layers[0].innerProduct.weights.floatValue[4] += 1
        nodes = trees.treeEnsembleRegressor.treeEnsemble.nodes
        nodes[0].branchFeatureValue = 0.75
        nodes.reverse()

    weight, trees = found(COREML / "pipeline.mlmodel", edited("pipeline", edit))
    assert weight["delta"]["max_at"] == [1, 1]
    assert (trees["category"], trees["delta"]["first_thresholds"], trees["delta"]["regrown_trees"]) == (
        "weights",
        [0.5, 0.75],
        0,
    )


def test_a_size_that_callers_may_choose():
    def edit(spec):
        ranges = spec.description.input[0].type.multiArrayType.shapeRange.sizeRanges
        ranges.add(lowerBound=1, upperBound=8), ranges.add(lowerBound=4, upperBound=4)

    fixed, flexible = COREML / "before.mlmodel", edited("before", edit)
    assert str(protodump.load(flexible).graph.inputs[0].type) == "float32[?,4]"
    assert verdict(flexible, fixed, fail_on="breaking") == "different"


def test_against_the_checkpoint_that_it_came_from():
    checkpoint = weight_files.safetensors(dict(np.load(COREML / "net.npz")))
    assert verdict(checkpoint, NET) == "allowed"
    # Their contents are all there, so only their names can show this.
    swapped = found(checkpoint, COREML / "net.swapped.mlpackage")
    assert sorted(each["old"]["name"] for each in swapped) == ["blocks.0.weight", "blocks.1.weight"]


def test_an_lstm_against_the_checkpoint_that_it_came_from():
    weights = dict(np.load(COREML / "lstm.npz"))
    assert verdict(weight_files.safetensors(weights), COREML / "lstm.mlpackage") == "allowed"
    weights["rnn.bias_hh_l0"][20] += 0.1
    assert only(weight_files.safetensors(weights), COREML / "lstm.mlpackage")["delta"]["max_at"] == [20]


def test_a_classifiers_labels_read_as_a_list():
    def edit(spec):
        (last,) = (each for each in operations(spec) if each.type == "classify")
        last.inputs["classes"].arguments[0].value.immediateValue.list.values.reverse()

    change = only(COREML / "lstm.mlpackage", copied("lstm", edit=edit))
    assert (change["field"], change["before"], change["after"]) == ("classes", ["no", "yes"], ["yes", "no"])
