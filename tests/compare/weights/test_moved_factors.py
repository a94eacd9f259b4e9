"""Factors that AWQ or SmoothQuant moved between neighbours are followed. One that nothing makes up for is an error."""

import numpy as np
import pytest

import protodump
from tests.support.packed_files import GPTQ, as_gptq, folder_of
from tests.support.weight_files import pytorch

BLOCK = "model.layers.0."
NORM, POST = "input_layernorm", "post_attention_layernorm"
Q, K, V, OUT = (f"self_attn.{letter}_proj" for letter in "qkvo")
GATE, UP, DOWN = (f"mlp.{word}_proj" for word in ("gate", "up", "down"))
SHAPES = {Q: (64, 64), K: (32, 64), V: (32, 64), OUT: (64, 64), GATE: (96, 64), UP: (96, 64), DOWN: (64, 96)}
CONFIG = {"model_type": "llama", "num_attention_heads": 4}


def source():
    random = np.random.default_rng(0)
    weights = {name: random.normal(0, 0.05, shape) for name, shape in SHAPES.items()}
    return weights | {name: random.uniform(0.5, 1.5, 64) for name in (NORM, POST)}


def factors(count, seed):
    return np.exp(np.random.default_rng(seed).uniform(-1, 1, count))


def moved(weights, shift=0):
    weights = {name: weight.copy() for name, weight in weights.items()}
    for seed, (norm, takers) in enumerate(((NORM, (Q, K, V)), (POST, (GATE, UP)))):
        weights[norm] = (weights[norm] + shift) / factors(64, seed) - shift
        for name in takers:
            weights[name] *= factors(64, seed)
    weights[UP] /= factors(96, 2)[:, None]
    weights[DOWN] *= factors(96, 2)
    # Two heads read each head of values.
    weights[V] /= factors(32, 3)[:, None]
    weights[OUT] *= factors(32, 3).reshape(2, 16)[[0, 0, 1, 1]].ravel()
    return weights


def named(weights):
    return {BLOCK + name + ".weight": weight.astype(np.float32) for name, weight in weights.items()}


def compare(tmp_path, new, old=None, config=CONFIG, **options):
    before = folder_of(tmp_path / "old", named(old or source()), **config)
    return protodump.diff(before, folder_of(tmp_path / "new", as_gptq(named(new)), GPTQ, **config), **options)


def broken(diff):
    return {finding.name.removeprefix(BLOCK).removesuffix(".weight") for finding in diff.findings}


@pytest.mark.parametrize("bound", ["12%", "rounding"])
def test_moved_factors_are_no_error(tmp_path, bound):
    diff = compare(tmp_path, moved(source()), max_error=bound)
    assert diff.verdict == "allowed"
    assert "9 weights compared with factors moved between neighbours" in str(diff)
    assert protodump.diff(tmp_path / "new", tmp_path / "old", max_error=bound).verdict == "allowed"


def test_nothing_is_followed_where_nothing_moved(tmp_path):
    assert "factors" not in str(compare(tmp_path, source()))


def test_against_a_packing_with_none(tmp_path):
    old, new = (
        folder_of(tmp_path / name, as_gptq(named(weights)), GPTQ, **CONFIG)
        for name, weights in (("a", source()), ("b", moved(source())))
    )
    assert protodump.diff(old, new, max_error="16%").verdict == "allowed"


def test_against_a_source_in_another_format(tmp_path):
    compare(tmp_path, moved(source()))
    (tmp_path / "old/model.safetensors").unlink()
    (tmp_path / "old/pytorch_model.bin").write_bytes(pytorch(named(source())))
    assert protodump.diff(tmp_path / "old", tmp_path / "new", max_error="12%").verdict == "allowed"
    assert NORM in broken(protodump.diff(tmp_path / "old", tmp_path / "new", frozen=["*layernorm*"]))


def test_smoothing_alone_is_allowed_and_never_the_same(tmp_path):
    old, new = (
        folder_of(tmp_path / name, named(weights), **CONFIG)
        for name, weights in (("a", source()), ("b", moved(source())))
    )
    assert protodump.diff(old, new).verdict == "allowed"
    assert NORM in broken(protodump.diff(old, new, frozen=["*layernorm*"]))


@pytest.mark.parametrize("name", [NORM, POST, Q, V, OUT, GATE, UP, DOWN])
@pytest.mark.parametrize("has_factors", [False, True])
def test_a_doubled_weight_is_blamed_and_not_its_neighbours(tmp_path, name, has_factors):
    new = moved(source()) if has_factors else source()
    new[name] *= 2
    assert broken(compare(tmp_path, new, max_error="12%")) == {name}


@pytest.mark.parametrize("name", [NORM, Q, UP, DOWN])
def test_a_factor_that_nothing_makes_up_for_is_an_error(tmp_path, name):
    new = source()
    new[name] = moved(new)[name]
    assert broken(compare(tmp_path, new, max_error="12%")) == {name}


def test_a_taker_that_was_left_out_is_an_error(tmp_path):
    assert broken(compare(tmp_path, moved(source()) | {K: source()[K]}, max_error="12%")) == {K}


def test_a_router_that_was_left_out_is_an_error(tmp_path):
    old = source() | {"mlp.gate": np.random.default_rng(1).normal(0, 1, (8, 64))}
    assert broken(compare(tmp_path, moved(old), old, max_error="12%")) == {"mlp.gate"}


def test_one_channel_of_a_norm_that_grew_is_an_error(tmp_path):
    new = moved(source())
    new[NORM][5] *= 50
    assert NORM in broken(compare(tmp_path, new, max_error="12%"))


def test_no_factor_moves_through_an_activation_function(tmp_path):
    new = source()
    new[GATE] /= factors(96, 2)[:, None]
    new[DOWN] *= factors(96, 2)
    assert broken(compare(tmp_path, new, max_error="12%")) == {GATE, DOWN}


def test_gemma_adds_one_to_its_norms(tmp_path):
    gemma = CONFIG | {"model_type": "gemma"}
    assert compare(tmp_path, moved(source(), shift=1), config=gemma, max_error="12%").verdict == "allowed"
    assert compare(tmp_path, moved(source()), config=gemma, max_error="12%").verdict == "different"


def test_a_norm_after_attention_gives_nothing_to_the_mlp(tmp_path):
    old = source() | {"pre_feedforward_layernorm": np.ones(64)}
    assert POST in broken(compare(tmp_path, moved(old), old, max_error="12%"))


def test_a_bias_goes_with_its_weight(tmp_path):
    bias = np.random.default_rng(1).normal(0, 1, 32).astype(np.float32)
    old = folder_of(tmp_path / "old", named(source()) | {f"{BLOCK}{V}.bias": bias}, **CONFIG)
    for new_bias, verdict in ((bias / factors(32, 3).astype(np.float32), "allowed"), (bias, "different")):
        new = folder_of(
            tmp_path / "new", as_gptq(named(moved(source()))) | {f"{BLOCK}{V}.bias": new_bias}, GPTQ, **CONFIG
        )
        assert protodump.diff(old, new, max_error="rounding").verdict == verdict
