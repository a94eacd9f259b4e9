"""An epsilon is a setting at any rank, so `--ignore weights` does not hide it."""

import numpy as np
import pytest

from tests.support.building import model, node, verdict


def shifted(number, shape, then):
    return model([node("Add", "x e", "a"), node(then, "a", "y")], e=np.full(shape, number, np.float32))


@pytest.mark.parametrize("shape", [(1,), (1, 1)])
@pytest.mark.parametrize(("then", "expected"), [("Sqrt", "different"), ("Sigmoid", "allowed")])
def test_one_number_before_a_root_is_a_setting_and_a_bias_is_not(shape, then, expected):
    assert verdict(shifted(1e-5, shape, then), shifted(0.1, shape, then), ignore="weights") == expected
