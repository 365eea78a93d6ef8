"""Typing into the cells of a weight."""

import numpy as np

import onnxlens


def open_weight(example):
    example.click("head_linear")
    example.keys("T")
    table = example.tab.bottom.tensor.table
    table.go_to(0, 1)
    table.setFocus()
    return table


def test_cells_are_typed_as_in_a_spreadsheet(example):
    expected = example.model.initializers["head.weight"].copy()
    open_weight(example)
    example.keys("5", "Down", "6", "Return", "9", "Esc", "7", "Tab", "8", "Return")
    example.shot("typed-cells")
    expected[:3, 1], expected[2, 2] = [5, 6, 7], 8
    np.testing.assert_array_equal(example.model.initializers["head.weight"], expected)
    assert len(example.bench.document.history.done) == 4


def test_a_half_typed_cell_is_saved_or_holds_up_the_save(example, tmp_path):
    path = tmp_path / "example.onnx"
    before = path.read_bytes()
    open_weight(example)
    example.keys("1", "e", "Ctrl+S")
    assert "choose Save again" in example.said
    assert path.read_bytes() == before
    example.keys("2", ".", "5", "Ctrl+S")
    assert onnxlens.load(path).initializers["head.weight"][0, 1] == 2.5
