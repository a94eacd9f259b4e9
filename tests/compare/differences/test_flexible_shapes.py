"""A Core ML input that no longer takes a shape breaks its callers, although its type still has a `?` there."""

from pathlib import Path

import pytest

import protodump
from protodump.readers.coreml.schema import model_class
from tests.support.building import verdict


def network(file, rows, is_image):
    """`rows` is a size, a pair of bounds, or a list of sizes."""
    spec = model_class()(specificationVersion=4, neuralNetwork={})
    usual = rows if isinstance(rows, int) else rows[0]
    array, image = {"shape": [usual, 8]}, {"height": usual, "width": 8}
    if isinstance(rows, tuple):
        heights, widths = ({"lowerBound": low, "upperBound": high} for low, high in (rows, (8, 8)))
        array["shapeRange"] = {"sizeRanges": [heights, widths]}
        image["imageSizeRange"] = {"heightRange": heights, "widthRange": widths}
    elif isinstance(rows, list):
        array["enumeratedShapes"] = {"shapes": [{"shape": [size, 8]} for size in rows]}
        image["enumeratedSizes"] = {"sizes": [{"height": size, "width": 8} for size in rows]}
    spec.description.input.add(name="x", type={"imageType": image} if is_image else {"multiArrayType": array})
    spec.description.output.add(name="y", type={"multiArrayType": {}})
    spec.neuralNetwork.layers.add(name="relu", input=["x"], output=["y"], activation={"ReLU": {}})
    Path(file).write_bytes(spec.SerializeToString())
    return file


@pytest.mark.parametrize("is_image", [False, True])
@pytest.mark.parametrize(
    ("old", "new", "refused"),
    [
        ((1, 64), (1, 4), 64),
        ((1, 64), (2, 64), 1),
        ((1, 4), (1, 64), None),
        ((1, 64), (1, -1), None),
        ((1, -1), (1, 64), 2**31 - 1),
        ([1, 2, 4], [1, 4], 2),
        ([1, 4], [4, 2, 1], None),
        ([1, 4], (1, 4), None),
        ((1, 3), [1, 2, 3], None),
        ((1, -1), [1, 2, 3], 4),
        (1, (2, 4), 1),
        (3, (2, 4), None),
    ],
)
def test_an_input_that_takes_less_breaks(old, new, refused, is_image):
    pair = network("a.mlmodel", old, is_image), network("b.mlmodel", new, is_image)
    assert verdict(*pair, fail_on="breaking") == ("allowed" if refused is None else "different")
    assert refused is None or f"accepts [{refused},8]" in str(protodump.diff(*pair))
