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


def test_enter_goes_back_to_the_column_where_tabs_began(example):
    open_weight(example)
    example.keys(
        "1", "Tab", "2", "Tab", "3", "Return", "4", "Tab", "5", "Return", "Right", "6", "Return", "7", "Return"
    )
    weight = example.model.initializers["head.weight"]
    assert [weight[0, 1:4].tolist(), weight[1, 1:3].tolist(), weight[2:4, 2].tolist()] == [[1, 2, 3], [4, 5], [6, 7]]


def test_a_half_typed_cell_is_saved_or_holds_up_the_save(example, tmp_path):
    path = tmp_path / "example.onnx"
    before = path.read_bytes()
    open_weight(example)
    example.keys("1", "e", "Ctrl+S")
    assert "choose Save again" in example.said
    assert path.read_bytes() == before
    example.keys("2", ".", "5", "Ctrl+S")
    assert onnxlens.load(path).initializers["head.weight"][0, 1] == 2.5


def test_a_refused_cell_keeps_its_text_to_be_corrected(example):
    open_weight(example)
    example.keys("1", "e", "Return")
    assert "'1e' is not float32" in example.said
    example.keys("End", "2", "Return")
    assert example.model.initializers["head.weight"][0, 1] == 100


def test_what_is_typed_fills_the_selected_cells(example):
    open_weight(example)
    example.keys("Shift+Down", "Shift+Right", "3", "Return")
    assert np.argwhere(example.model.initializers["head.weight"] == 3).tolist() == [[0, 1], [0, 2], [1, 1], [1, 2]]


def test_a_large_weight_has_room_and_a_row_is_gone_to_and_kept(desktop, named_model):
    desktop.window.resize(1280, 720)
    desktop.open(named_model("MiniLM")).click("/embeddings/word_embeddings/Gather")
    desktop.keys("T")
    panel, row = desktop.tab.bottom.tensor, desktop.model.initializers["embeddings.word_embeddings.weight"][2023]
    room = panel.table.viewport().size()
    assert room.width() // panel.table.columnWidth(0) >= 6 and room.height() // panel.table.rowHeight(0) >= 8
    panel.go_to.setFocus()
    desktop.write("99999")
    desktop.keys("Return")
    assert "30,522 places" in desktop.said
    desktop.keys("Ctrl+A")
    desktop.write("2022, 7")
    desktop.keys("Return", "Down")
    desktop.shot("go-to-row")
    assert not desktop.said
    desktop.press("Top 10")
    assert panel.picture.shown.indices[0] == row.argmax()
    desktop.press("Table")
    assert (panel.table.currentIndex().row(), panel.table.currentIndex().column()) == (2023, 7)


def test_ctrl_and_an_arrow_go_to_the_edge_after_a_look_at_the_line(example):
    table = open_weight(example)
    example.press("Line")
    example.press("Table")
    example.keys("Ctrl+Down", "Ctrl+Right")
    place = table.currentIndex().row() + 1, table.currentIndex().column() + 1
    assert place == example.model.initializers["head.weight"].shape
