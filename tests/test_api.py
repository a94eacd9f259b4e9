"""What Python is handed may lack its side files, or outlive them."""

import numpy as np

import protodump
from tests.support.building import noise, save_with_side_file, weighted


def test_a_later_export_does_not_pass_for_a_loaded_model(tmp_path):
    path = save_with_side_file(weighted(noise(99)), tmp_path / "m.onnx")
    loaded = protodump.load(path)
    assert protodump.diff(loaded, path).verdict == "same"
    loaded = protodump.load(path)
    path.with_name("m.onnx.data").rename("kept")
    save_with_side_file(weighted(noise(99, seed=1)), path)
    result = protodump.diff(loaded, path)
    assert result.verdict == "incomplete" and "changed after it was opened" in result.not_compared[0].reason


def test_bytes_cannot_show_that_a_side_file_is_there(tmp_path):
    path = save_with_side_file(weighted(np.arange(99, dtype=np.int8)), tmp_path / "m.onnx")
    assert protodump.check(path).verdict == "passed"
    assert protodump.check(path.read_bytes()).verdict == "incomplete"
