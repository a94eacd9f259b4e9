"""A damaged file in a model's folder ends in a result or a clear error."""

import json

import pytest

import protodump
from tests.support.hostile import FOLDER_SAMPLES, exercise, read

WRONG_VALUES = (None, -1, 1e999, "\udc80", [[]], {"": {}})


def with_one_value_replaced(data):
    yield from WRONG_VALUES
    if isinstance(data, dict):
        for key in data:
            yield {other: value for other, value in data.items() if other != key}
            yield from (data | {key: wrong} for wrong in with_one_value_replaced(data[key]))
    elif isinstance(data, list) and data:
        yield from ([wrong, *data[1:]] for wrong in with_one_value_replaced(data[0]))


@pytest.mark.parametrize("name", [name for name in FOLDER_SAMPLES if name.endswith(".json")])
def test_a_value_of_the_wrong_sort_in_every_place(name):
    original = read(FOLDER_SAMPLES[name], name)
    assert exercise(FOLDER_SAMPLES[name], name, original, draw=True)
    for data in with_one_value_replaced(json.loads(FOLDER_SAMPLES[name])):
        exercise(json.dumps(data).encode(), name, original)


@pytest.mark.parametrize("name", FOLDER_SAMPLES)
def test_no_cut_passes_for_the_whole(name):
    content = FOLDER_SAMPLES[name]
    original = read(content, name)
    for at in range(len(content.rstrip(b"\n"))):
        if exercise(content[:at], name, original):
            assert protodump.diff(original, read(content[:at], name)).verdict != "same", content[:at]
