import runpy
import shutil

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper
from onnx.parser import parse_model
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

import onnxlens
from onnxlens.assets import EXAMPLE_MODEL
from onnxlens.core.document.recovery import default_folder, find_recoverable
from onnxlens.core.workbench.recovering import offer_unsaved_work
from support import editing

SHARED = """<ir_version: 9, opset_import: ["" : 18]>
g (float[2] x) => (float[2] z) <float[2] w = {1, 2}> { [first] y = Add(x, w)  [second] z = Mul(y, w) }"""
BRANCHES = """<ir_version: 9, opset_import: ["" : 18, "local" : 1]>
g (bool c, float[2] x) => (float[2] z) {
    [choose] y = If(c) <then_branch = t () => (float[2] a) { [inner] a = Relu(x) },
                        else_branch = e () => (float[2] b) { b = Neg(x) }>
    [call] z = local.Twice(y)
}
<domain: "local", opset_import: ["" : 18]> Twice (p) => (q) { [sum] q = Add(p, p) }"""


def operators(desktop):
    return [node.op_type for node in desktop.model.nodes]


def assert_valid(desktop):
    assert [each.message for each in desktop.model.problems if each.severity == "error"] == []
    onnx.checker.check_model(desktop.model.to_bytes(), full_check=True)


def run(model, **inputs):
    return onnxruntime.InferenceSession(model.to_bytes()).run(None, inputs)[0]


def test_a_node_from_the_palette_goes_after_the_selected_one(example):
    example.click("stem_relu")
    example.keys("A")
    example.write("sigm")
    example.shot("palette")
    example.keys("Return")
    assert operators(example)[:4] == ["Conv", "Relu", "Sigmoid", "MaxPool"]
    assert example.model.node("stem_pool").inputs == example.model.nodes[2].outputs
    assert example.bench.selection.only.op_type == "Sigmoid"
    assert_valid(example)
    example.keys("Ctrl+Z")
    assert example.model.to_bytes() == EXAMPLE_MODEL.read_bytes()


def test_a_node_can_be_inserted_for_one_reader_only(example):
    example.click("stem_pool")
    example.keys("A")
    example.enter("feeds", "Only Add 'block_add'")
    example.enter("search", "tanh")
    assert example.model.node("block_conv").inputs[0] == "stem_pool_output"
    assert example.model.value(example.model.node("block_add").inputs[0]).producer.op_type == "Tanh"


def test_a_new_reshape_offers_int64_and_refuses_what_is_not(example):
    example.click("head_flatten")
    example.keys("A")
    example.enter("search", "reshape")
    assert "shape" in example.bench.validation.errors[0].message
    example.shot("unconnected")
    example.follow("input:1")
    example.shot("value-picker")
    example.press("New constant…")
    assert example.row("type").field.value == "int64"
    example.enter("values", "0, 1.5")
    assert "whole number" in example.row("refusal").field.value
    example.shot("new-constant")
    example.enter("values", "0 -1")
    assert example.tab.dialog is None
    assert_valid(example)


@pytest.mark.parametrize(("keys", "errors"), [("Del", 0), ("Shift+Del", 1)])
def test_deleting_reconnects_unless_asked_not_to(example, keys, errors):
    example.click("stem_relu")
    example.keys(keys)
    assert operators(example)[:2] == ["Conv", "MaxPool"]
    assert len(example.bench.validation.errors) == errors


def test_changing_the_operator_keeps_the_edges(example):
    example.click("stem_pool")
    example.keys("C")
    example.enter("search", "averagepool")
    node = example.model.node("stem_pool")
    assert (node.op_type, node.attributes["strides"]) == ("AveragePool", [2, 2])
    assert_valid(example)


def test_a_wire_dragged_to_a_node_feeds_it(example):
    example.wire("stem_conv", example.node("stem_pool"))
    assert example.model.node("stem_pool").inputs == ("stem_conv_output",)
    example.wire("block_conv", example.node("block_add"))
    example.shot("which-input")
    example.choose_row("block_relu_output")
    assert example.model.node("block_add").inputs == ("stem_pool_output", "block_conv_output")
    example.command("Remove what is unused")
    assert "Relu" not in operators(example)
    assert_valid(example)


def test_a_wire_dropped_on_the_background_starts_a_branch(example):
    example.wire("stem_relu", QPoint(30, 200))
    example.enter("search", "neg")
    example.keys("O")
    assert example.model.node("stem_pool").inputs == ("stem_relu_output",)
    assert [value.shape for value in example.model.outputs] == [("batch", 4), ("batch", 8, 16, 16)]
    assert_valid(example)


def test_nodes_are_copied_to_another_tab_with_their_weights(example):
    example.click("head_linear")
    example.keys("Ctrl+C")
    weight = example.model.initializers["head.weight"]
    example.open(parse_model(SHARED))
    example.keys("Ctrl+V")
    assert example.bench.selection.only.op_type == "Gemm"
    np.testing.assert_array_equal(example.model.initializers["head.weight"], weight)
    QApplication.clipboard().setText("some words")
    example.keys("Ctrl+V")
    assert example.said == "The clipboard does not hold copied nodes."


def test_one_attribute_is_set_on_several_nodes_in_one_step(example):
    example.click("stem_conv")
    example.click("block_conv", extend=True)
    example.enter("attribute:dilations", "[1 1]")
    assert [node.attributes["dilations"] for node in example.model.nodes if node.op_type == "Conv"] == [[1, 1]] * 2
    assert len(example.bench.document.history.done) == 1


def test_a_graph_input_is_renamed_and_given_a_fixed_batch(example):
    example.click(example.value("image"))
    example.shot("input")
    assert example.row("name").editor.text() == "image"
    example.enter("name", "features")
    assert "in use" in example.row("name").field.error
    example.enter("name", "pixels")
    example.enter("shape", "1, 1, 16, 16")
    graph = example.model.to_proto().graph
    assert graph.input[0].name == graph.node[0].input[0] == "pixels"
    assert graph.input[0].type.tensor_type.shape.dim[0].dim_value == 1
    assert_valid(example)


def test_graph_inputs_and_outputs_are_added_reordered_and_removed(example):
    example.press("Add an output")
    example.enter("search", "logits")
    example.press("Add an input")
    example.enter("shape", "n, 4")
    example.press("Move it up")
    assert [value.name for value in example.model.inputs] == ["input", "image"]
    example.click(example.value("probabilities"))
    example.keys("Del")
    assert [value.name for value in example.model.outputs] == ["logits"]


def test_the_header_is_edited_in_the_inspector(example):
    example.press("Add metadata")
    example.enter("key", "author", confirm=False)
    example.enter("value", "<b>me</b>")
    example.press("Properties")
    example.press("Opsets")
    for field, text in {"producer": "hand", "version": "7", "graph name": "net", "ai.onnx": "19"}.items():
        example.enter(field, text)
    example.enter("IR version", "nine")
    assert "whole number" in example.row("IR version").field.error
    example.shot("header")
    proto = example.model.to_proto()
    assert (proto.producer_name, proto.model_version, proto.graph.name) == ("hand", 7, "net")
    assert (proto.opset_import[0].version, example.model.metadata["author"]) == (19, "<b>me</b>")


def test_a_weight_is_scaled_filled_cast_reshaped_and_replaced(example, tmp_path):
    before = example.model.initializers["head.weight"]
    example.click("head_linear")
    example.follow("B")
    example.shot("weight")
    example.press("Scale…")
    example.enter("multiply by", "2")
    np.testing.assert_array_equal(example.model.initializers["head.weight"], before * 2)
    example.press("Fill…")
    example.enter("with", "0.5")
    example.press("Cast…")
    example.enter("to", "float16")
    example.press("Cast")
    example.press("Reshape…")
    example.enter("to", "-1")
    np.testing.assert_array_equal(
        example.model.initializers["head.weight"], np.full(before.size, 0.5, np.float16), strict=True
    )
    np.save(tmp_path / "w.npy", before)
    example.press("From a file…")
    example.choose_file(tmp_path / "w.npy")
    assert_valid(example)
    example.press("Graph input")
    assert [value.name for value in example.model.inputs] == ["image", "head.weight"]
    example.press("Initializer…")
    example.press("From a file…")
    example.choose_file(tmp_path / "w.npy")
    np.testing.assert_array_equal(example.model.initializers["head.weight"], before, strict=True)


@pytest.mark.parametrize(
    ("weight", "table", "values"),
    [
        ("int64[2] w = {1, 2}", f"{2**53 + 1}\n2.0\n3", [2**53 + 1, 2, 3]),
        ('string[2] w = {"a", "b"}', "id\n007\n1.10", ["id", "007", "1.10"]),
    ],
)
def test_a_table_of_another_shape_replaces_a_weight_with_its_digits(desktop, tmp_path, weight, table, values):
    header = '<ir_version: 9, opset_import: ["": 18]>'
    desktop.open(parse_model(f"{header} g () => (int64 y) <{weight}> {{ [size] y = Size(w) }}"))
    (tmp_path / "w.csv").write_text(table)
    desktop.click("size")
    desktop.follow("data")
    desktop.press("From a file…")
    desktop.choose_file(tmp_path / "w.csv")
    assert desktop.model.initializers["w"].tolist() == values


@pytest.mark.parametrize(("answer", "expected"), [("Only for this one", [5, 12]), ("Change it for all 2", [25, 36])])
def test_a_shared_constant_is_asked_about(desktop, answer, expected):
    desktop.open(parse_model(SHARED))
    desktop.click("first")
    desktop.follow("B")
    desktop.enter("values", "[5, six]")
    assert desktop.tab.dialog is None
    desktop.enter("values", "[5, 6]")
    desktop.shot("shared")
    assert not desktop.bench.document.history.done
    desktop.press(answer)
    assert run(desktop.model, x=np.zeros(2, np.float32)).tolist() == expected
    assert len(desktop.bench.document.history.done) == 1


def test_subgraphs_and_function_bodies_are_edited_like_the_main_graph(desktop):
    desktop.open(parse_model(BRANCHES))
    desktop.click("inner")
    desktop.keys("C")
    desktop.enter("search", "abs")
    desktop.click("sum")
    desktop.keys("A")
    desktop.enter("search", "neg")
    assert_valid(desktop)
    assert run(desktop.model, c=np.array(True), x=np.float32([-1, 2])).tolist() == [-2, -4]


def test_a_custom_operator_takes_any_attribute(example):
    example.click("stem_relu")
    example.keys("C")
    example.press("Custom operator…")
    example.enter("operator", "Mine", confirm=False)
    example.enter("domain", "com.example")
    example.press("Add an attribute")
    example.enter("name", "gain", confirm=False)
    example.enter("kind", "a list of numbers")
    example.enter("value", "1, 2")
    assert example.model.to_proto().graph.node[1].attribute[0] == helper.make_attribute("gain", [1.0, 2.0])
    assert [each.severity for each in example.model.problems] == ["warning"]


def test_the_history_goes_back_and_exports_a_script_that_repeats_it(example, tmp_path):
    example.click("stem_relu")
    example.keys("Del")
    example.click("head_softmax")
    example.enter("attribute:axis", "-1")
    edited = example.model.to_bytes()
    example.keys("Ctrl+Shift+H")
    example.shot("history")
    example.choose_row("As it was opened")
    assert example.model.to_bytes() == EXAMPLE_MODEL.read_bytes()
    example.choose_row("Set axis")
    example.press("Export edits as Python…")
    example.choose_file(tmp_path / "edits.py")
    runpy.run_path(tmp_path / "edits.py")["apply"](replayed := onnxlens.load(EXAMPLE_MODEL))
    assert replayed.to_bytes() == edited


def test_closing_asks_about_unsaved_edits(example, tmp_path):
    example.click("stem_relu")
    example.keys("Del", "Ctrl+W")
    example.shot("unsaved")
    example.press("Cancel")
    assert example.window.isWindowModified()
    example.keys("Ctrl+W")
    example.press("Save")
    assert example.tab is None
    assert len(onnx.load(tmp_path / "example.onnx").graph.node) == 9


def test_edits_outlive_a_crash(example, tmp_path):
    example.click("stem_relu")
    example.keys("Del")
    edited, (journal,) = example.model.to_bytes(), default_folder().iterdir()
    shutil.copy(journal, default_folder() / "as-a-crash-leaves-it.journal")
    example.keys("Ctrl+W")
    example.press("Discard the edits")
    example.open(tmp_path / "example.onnx")
    offer_unsaved_work(example.window.workspace)
    example.shot("recovery")
    example.press("Recover the edits")
    assert (example.model.to_bytes(), len(example.window.tabs)) == (edited, 1)
    assert example.window.isWindowModified()
    assert find_recoverable() == []


def test_edits_of_the_bundled_example_are_saved_elsewhere(desktop, tmp_path):
    desktop.press("Try the example")
    desktop.click("stem_relu")
    desktop.keys("Del")
    desktop.bench.requested.connect((asked := []).append)
    desktop.bench.jobs.start = lambda *_, **__: pytest.fail("it saved without asking")
    desktop.keys("Ctrl+S")
    assert asked[-1].suggestion.resolve().parent != EXAMPLE_MODEL.resolve().parent


def test_a_model_made_in_the_window_counts_as_unsaved(example):
    example.click("head_linear")
    example.command("Extract as a new model")
    example.keys("Ctrl+W")
    example.press("Cancel")
    assert (len(example.window.tabs), example.window.isWindowModified()) == (2, True)


def test_an_attribute_is_found_and_changed_by_keyboard_alone(example):
    example.keys("Ctrl+F")
    example.write("softmax")
    example.keys("Return", "Tab", "I")
    example.write("-1")
    example.keys("Return")
    assert example.model.node("head_softmax").attributes["axis"] == -1


def test_a_number_typed_in_the_search_for_a_value_becomes_the_constant(example):
    example.click("stem_relu")
    example.keys("A")
    example.enter("search", "div")
    example.follow("B")
    example.write("255")
    example.press("New constant…")
    example.press("Add")
    assert example.model.initializers[example.model.nodes[2].inputs[1]] == 255


def test_saving_over_another_programs_changes_is_asked_about(example, tmp_path):
    example.click("stem_relu")
    example.keys("Del")
    other = onnxlens.load(path := tmp_path / "example.onnx")
    other.metadata["by"] = "another"
    other.save(path)
    example.keys("Ctrl+S")
    assert "by" in onnxlens.load(path).metadata
    example.press("Overwrite it")
    assert path.read_bytes() == example.model.to_bytes()


def test_the_last_copy_of_a_model_is_not_closed_unasked(example, tmp_path):
    (tmp_path / "sub").mkdir()
    assert len(example.open(tmp_path / "sub/../example.onnx").window.tabs) == 1
    (tmp_path / "example.onnx").unlink()
    example.keys("Ctrl+W")
    example.press("Save")
    assert (tmp_path / "example.onnx").read_bytes() == EXAMPLE_MODEL.read_bytes()


def test_an_edit_made_during_a_reload_keeps_its_tab(example):
    edited = example.model
    example.window.commands["reload"].trigger()
    edited.metadata["late"] = "yes"
    example.settle()
    assert ["late" in tab.bench.model.metadata for tab in example.window.tabs] == [True, False]


def test_a_double_click_on_a_row_edits_what_it_shows(desktop):
    graph = "g (float[2,3] x) => (float[2,1] y) <float[3,1] w = {1, 2, 3}, float[1] c = {5}>"
    desktop.open(editing.proto(graph + "{ [n] y = Gemm<alpha = 2.0, beta = 3.0>(x, w, c) }"))
    for rows_up, typed in ((0, "7"), (2, "[9]")):
        desktop.click("n")
        area = desktop.bench.drawing.box_of(desktop.node("n")).area
        spot = desktop.pixel((area.centre[0], area.bottom - 12 - 15 * rows_up))
        QTest.mouseDClick(desktop.canvas, Qt.MouseButton.LeftButton, pos=spot)
        desktop.settle()
        desktop.write(typed)
        desktop.keys("Return")
    assert dict(desktop.model.node("n").attributes) == {"alpha": 2, "beta": 7}
    assert desktop.model.initializers["c"].tolist() == [9]
