"""A checkpoint's folder against a folder of its exports."""

import json

import numpy as np
import pytest

import protodump
from tests.support import conversions
from tests.support.building import model, node
from tests.support.running import cli, strict_json


@pytest.fixture
def folders(tmp_path):
    made = conversions.with_bpe(conversions.Conversion("llama", conversions.decoder().config, {}))
    values = made.weight("fc.weight", None, 4, 6)
    made.files["modules.json"] = []
    source, _ = made.save(tmp_path)
    export = tmp_path / "export"
    (export / "onnx").mkdir(parents=True)
    graph = model([node("MatMul", "x w", "y")], w=np.ascontiguousarray(values.T))
    (export / "onnx/model.onnx").write_bytes(graph.SerializeToString())
    (export / "config.json").write_text(json.dumps(made.config | {"use_cache": False, "transformers.js_config": {}}))
    for name in ("tokenizer.json", "tokenizer_config.json", "chat_template.jinja"):
        (export / name).write_bytes((source / name).read_bytes())
    return source, export


def _edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_one_export_is_one_conversion(folders):
    _edit(folders[1] / "tokenizer_config.json", model_max_length=512)
    for sides in (folders, folders[::-1]):
        done = cli("diff", *sides, "--format", "json")
        assert done.returncode == 0, done.out
        assert strict_json(done.out)["across"]["checked"] == ["weights", "settings", "tokenizer"]


def test_its_settings_and_tokenizer_count(folders):
    _edit(folders[1] / "config.json", rms_norm_eps=0.1)
    _edit(folders[1] / "tokenizer_config.json", eos_token="<|start|>")
    found = protodump.diff(*folders)
    assert found.verdict == "different"
    assert {change.field for change in found.changes if change.fails} == {"config.rms_norm_eps", "tokenizer.eos_token"}


def test_each_of_several_exports_is_held_to_the_checkpoint(folders):
    graph = model([node("MatMul", "x w", "y")], w=np.ones((6, 4), np.float32))
    (folders[1] / "onnx/wrong.onnx").write_bytes(graph.SerializeToString())
    found = protodump.diff(*folders)
    assert {path: own.exit_code for path, own in found.models.items()} == {"onnx/model.onnx": 0, "onnx/wrong.onnx": 1}
