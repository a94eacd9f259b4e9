"""A bare GraphDef does not define its ops, so an attribute that it leaves out may have any default."""

import pytest

import protodump
from tests.support.building import tf_graph, verdict


def graph(op, name=None, content=""):
    attribute = f'attr {{ key: "{name}" value {{ {content} }} }}' if name else ""
    return tf_graph(f'node {{ name: "x" op: "Placeholder" }} node {{ name: "y" op: "{op}" input: "x" {attribute} }}')


@pytest.mark.parametrize(
    ("op", "name", "content", "expected"),
    [
        ("Cumsum", "reverse", "b: false", "same"),
        ("Cumsum", "reverse", "b: true", "different"),
        ("Qr", "full_matrices", "b: false", "incomplete"),
        ("Qr", "full_matrices", "b: true", "incomplete"),
        ("Qr", "_XlaCluster", 's: "a"', "different"),
    ],
)
def test_an_attribute_that_one_side_leaves_out(op, name, content, expected):
    assert verdict(graph(op), graph(op, name, content)) == verdict(graph(op, name, content), graph(op)) == expected


def test_the_report_names_it():
    assert "full_matrices of y" in str(protodump.diff(graph("Qr", "full_matrices", "b: false"), graph("Qr")))


def test_two_stated_values_need_no_default():
    assert verdict(*(graph("Qr", "full_matrices", f"b: {flag}") for flag in ("true", "false"))) == "different"


@pytest.mark.parametrize("pattern", [{"ignore_attributes": ["Qr.full_matrices"]}, {"ignore_nodes": ["y"]}])
def test_a_pattern_drops_it(pattern):
    assert verdict(graph("Qr"), graph("Qr", "full_matrices", "b: false"), **pattern) == "allowed"
