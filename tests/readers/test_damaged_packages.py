"""Damage to a package, a distributed checkpoint or a file of DVC gives a result or a clear refusal."""

import pytest

from tests.support.hostile_folders import SAMPLES, exercise

PLACES = 60


@pytest.mark.parametrize("name", SAMPLES)
def test_prefixes_and_changed_bytes(name):
    content = SAMPLES[name]
    assert exercise(content, name) == "same"
    outcomes = set()
    for at in range(0, len(content), 1 + len(content) // PLACES):
        outcomes.add(exercise(content[:at], name))
        outcomes.add(exercise(content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :], name))
    assert outcomes - {"same"}
