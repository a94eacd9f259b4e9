"""TFLite's metadata is decoded, and what is not decoded is still compared."""

import struct
from pathlib import Path

import pytest
from ai_edge_litert import schema_py_generated as schema

import protodump
from tests.support.building import found, only, verdict
from tests.support.mobile_files import TFLITE, buffer, packed, unpacked

METADATA = (TFLITE / "metadata.bin").read_bytes()
KEY = "metadata_props.TFLITE_METADATA"
OLD_SNAPSHOT = TFLITE.parent / "second_release/metadata.tflite.json"


def described(content=METADATA, file="m.tflite"):
    model = unpacked("before")
    model.metadata.append(schema.MetadataT(b"TFLITE_METADATA", len(model.buffers)))
    model.buffers.append(buffer(content))
    Path(file).write_bytes(packed(model))
    return file


def with_mean(mean):
    return described(METADATA.replace(struct.pack("<f", 127.5), struct.pack("<f", mean)), "other.tflite")


def test_every_table_reads_as_its_makers_wrote_it():
    """fixtures/make_tflite_metadata.py has the values."""
    words = {"vocabulary[0]": {"name": "words.txt", "use": "vocabulary"}}
    boxes = {"order": [1, 0, 3, 2], "form": "center_and_size", "unit": "pixels"}
    labels = {"name": "labels.txt", "description": "classes", "use": "axis_labels", "locale": "fr", "version": "7"}
    read = protodump.load(described()).remainder[KEY]
    assert read["subgraphs[0]"]["custom[0]"].pop("data").values() == [1, 2, 3]
    assert read.pop("subgraphs[0]") == {
        "name": "main",
        "inputs[0]": {
            "name": "image",
            "description": "a photo",
            "axes": ["batch", "rows"],
            "content": {"image": {"colors": "gray", "default_size": {"width": 224, "height": 160}}},
            "steps[0]": {"normalization": {"mean": [127.5], "std": [63.25]}},
            "stats": {"max": [255], "min": [-3]},
        },
        "inputs[1]": {"content": {"audio": {"sample_rate": 16000, "channels": 2}}},
        "outputs[0]": {"content": {"boxes": boxes, "axis_range": {"first": 2, "last": 3}}},
        "outputs[1]": {"content": {"features": {}}, "files[0]": labels},
        "files[0]": {"name": "index", "use": "search_index"},
        "input_steps[0]": {"bert_tokenizer": words},
        "input_steps[1]": {"sentencepiece_tokenizer": {"model[0]": {"name": "pieces"}, **words}},
        "input_steps[2]": {"regex_tokenizer": {"delimiter": ",", **words}},
        "output_steps[0]": {"calibration": {"transform": "log", "default_score": 0.25}},
        "output_steps[1]": {"threshold": {"score": 0.5}},
        "input_groups[0]": {"name": "seen", "members": ["image"]},
        "output_groups[0]": {"name": "found", "members": ["boxes"]},
        "custom[0]": {"name": "anchors"},
    }
    about = {"name": "finder", "version": "v2", "author": "Ada", "license": "MIT", "oldest_parser": "1.5.0"}
    assert read == {**about, "files[0]": {"name": "README", "use": "description"}}


def test_a_changed_mean_shows_in_the_report_and_the_dump():
    change = only(described(), with_mean(0))
    assert (change["category"], change["before"], change["after"]) == ("other", 127.5, 0)
    assert change["field"].endswith("inputs[0].steps[0].normalization.mean[0]")
    assert "mean: [127.5], std: [63.25]" in protodump.dump(described(), style="listing")


def test_its_name_still_ignores_all_of_it():
    assert verdict(described(), with_mean(0), ignore_properties=["TFLITE_METADATA"]) != "different"


def test_how_a_model_was_converted():
    conversion = protodump.load(TFLITE / "net.int8.tflite").notes["CONVERSION_METADATA"]
    assert conversion["options"]["optimizations"] == ["full_integer"]
    assert conversion["environment"]["tensorflow"].startswith("2.") and "bytes" not in conversion


@pytest.mark.parametrize("content", [METADATA + b"more", METADATA[:200], b"", b"\xff" * 40], ids=len)
def test_what_is_not_understood_is_compared_as_bytes(content):
    other = described(content, "other.tflite")
    assert verdict(other, other) == "same"
    assert verdict(other, described(content + b"!")) == verdict(other, described()) == "different"


def test_a_field_from_a_later_schema_is_compared_as_bytes():
    import flatbuffers

    def later(number):
        builder = flatbuffers.Builder()
        builder.StartObject(12)
        builder.PrependInt32Slot(11, number, 0)
        builder.Finish(builder.EndObject(), b"M001")
        return described(bytes(builder.Output()), f"{number}.tflite")

    assert (verdict(later(4), later(4)), verdict(later(4), later(5))) == ("same", "different")


def test_no_change_to_a_byte_of_text_or_numbers_passes():
    old = protodump.load(described())
    for part in (b"finder", b"labels.txt", b"\1\2\3", struct.pack("<I", 16000), struct.pack("<f", 0.25)):
        assert found(old, described(METADATA.replace(part, bytes([part[0] ^ 1]) + part[1:]), "other.tflite"))


def test_a_snapshot_of_the_second_release_still_equals_its_model():
    Path("new.json").write_text(protodump.dump(described(), style="json"))
    for same in (described(), "new.json"):
        assert protodump.diff(OLD_SNAPSHOT, same).changes == protodump.diff(same, OLD_SNAPSHOT).changes == []
    assert verdict("new.json", described()) == "same"
    assert verdict(OLD_SNAPSHOT, with_mean(0)) == verdict("new.json", with_mean(0)) == "different"
