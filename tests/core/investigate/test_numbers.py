"""Numbers by node name, as people and programs write them."""

import pytest

from onnxlens import LoadError
from onnxlens.core.document.model import document_of
from onnxlens.core.investigate.numbers import read_measurements
from support.runtime_models import chain

BOTH = {"ms": {"a_0": 1.5, "b_1": 1200}, "kB": {"a_0": 3, "b_1": 4}}
ONE = {"Value": BOTH["ms"]}


def read(tmp_path, name, text, encoding="utf-8"):
    (tmp_path / name).write_bytes(text.encode(encoding))
    found = read_measurements(document_of(chain()), tmp_path / name)
    columns = {title: {node.name: number for node, number in each.items()} for title, each in found.columns.items()}
    return columns, found.strangers


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("n.csv", "a_0,1.5\nb_1,1200\n", ONE),
        ("n.csv", "a0,1.5\nb1,1200\n", ONE),  # by their outputs
        ("n.csv", "node,op,ms,kB\r\na_0,Neg,1.5,3\r\nb_1,Sin,1200,4\r\n", BOTH),
        ("n.csv", "Run 3;;\n\nms;node;kB\n1,5;a_0;3\n1.200,0;b_1;4\n;;\n", BOTH),
        ("n.csv", ',node,ms,kB\n0,a_0,1.5,3\n1,b_1,"1,200.0",4\n', BOTH),
        ("n.csv", "node,ms,kB\n,[ms],[kB]\na_0,1.5,3\nb_1,1200,4\n", BOTH),
        ("n.tsv", "node\tms\tkB\na_0\t1.5\t3\na_1\tn/a\t\nb_1\t1.2e3\t4\n", BOTH),
        ("n.json", '{"a_0": 1.5, "b_1": 1200, "a_1": null}', ONE),
        ("n.json", '[["a_0", 1.5], ["b_1", 1200]]', ONE),
        ("n.json", '{"a_0": {"ms": 1.5, "kB": 3}, "b_1": {"ms": 1200, "kB": 4, "op": "Sin"}}', BOTH),
        ("n.json", '{"ms": {"a_0": 1.5, "b_1": 1200}, "kB": {"a_0": 3, "b_1": 4}}', BOTH),
        ("n.json", '{"layers": [{"name": "a_0", "ms": 1.5, "kB": 3}, {"name": "b_1", "ms": 1200, "kB": 4}]}', BOTH),
    ],
)
def test_each_layout_gives_the_same_numbers(name, text, expected, tmp_path):
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        assert read(tmp_path, name, text, encoding) == (expected, [])


def test_names_that_no_node_has_are_listed(tmp_path):
    assert read(tmp_path, "n.csv", "node,ms\nother,1\na_0,2\nTotal,3\n") == ({"ms": {"a_0": 2}}, ["other", "Total"])


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("n.csv", "node,ms\nother,1\n", "no number beside the name .* such as 'a_0'"),
        ("n.csv", "", "no number beside"),
        ("n.csv", "a_0,1\na_1,fast\na_2,3\n", "line 2, column 2 has 'fast'"),
        ("n.csv", "a_0,1\na_0,2\n", "line 2 names 'a_0' again"),
        ("n.csv", "a_0;1.200\na_1;3\n", "ambiguous"),
        ("n.csv", "node,ms\na_0,1,5\na_1,2,5\n", "line 2 has 3 values"),
        ("n.json", '{"a_0": 1', "line 1"),
        ("n.json", '{"a_0": "2", "a_1": 1}', "'a_0' has the text '2'"),
        ("n.json", '{"a_0": 1, "a_0": 2}', "names 'a_0' twice"),
    ],
)
def test_what_cannot_be_read_is_named(name, text, message, tmp_path):
    with pytest.raises(LoadError, match=message):
        read(tmp_path, name, text)
