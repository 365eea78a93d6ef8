import ml_dtypes
import numpy as np
import pytest

import onnxlens
from support import editing

TEXT = "g (float[2] x) => (float[2] y) { [relu] a = LeakyRelu(x) y = Neg(a) }"


def test_a_script_reads_like_the_calls_that_made_it():
    model = editing.model(TEXT)
    model.node("relu").attributes["alpha"] = 0.1
    model.rename("a", "undone")
    model.undo()
    with model.edit("Swap"):
        model.remove_node(model.nodes[1])
        model.add_node("Mul", ["a", "w"], ["y"], name="scale")
        model.initializers["w"] = np.float32([0.1, 2])
    model.set_elements("w", 1, 0.3)
    assert model.script().partition("def apply(model):\n")[2].splitlines() == [
        "    model.node('relu').attributes['alpha'] = 0.1",
        "    with model.edit('Swap'):",
        "        model.remove_node(model.nodes[1])",
        "        model.add_node('Mul', ['a', 'w'], ['y'], name='scale')",
        "        model.initializers['w'] = np.array([0.1, 2.0], dtype='float32')",
        "    model.set_elements('w', (1,), 0.3)",
    ]


@pytest.mark.parametrize("dtype", ["float32", "int64", "bool", "complex64", ml_dtypes.bfloat16, ml_dtypes.int4])
def test_large_arrays_go_beside_an_exported_script_or_into_its_text(tmp_path, dtype):
    model = editing.model(TEXT)
    original = editing.data(model)
    model.initializers["w"] = np.random.default_rng(0).normal(0, 2, (300, 40)).astype(np.float32).astype(dtype)
    model.set_elements("w", np.s_[:5], 1)
    model.paste_nodes(model.copy_nodes([model.add_node("Constant", [], ["k"], value=model.initializers["w"])]))
    source = model.script(tmp_path / "edits.py")
    assert len(source) < 3000
    assert sorted(path.name for path in tmp_path.iterdir()) == ["edits.arrays.npz", "edits.py"]
    assert editing.data(editing.replayed(source, original, tmp_path / "edits.py")) == editing.data(model)
    assert editing.data(editing.replayed(model.script(), original)) == editing.data(model)


@pytest.mark.parametrize(
    "text", ["'); raise SystemExit #", '"""\nraise SystemExit\n', "{0} {model}", "\\", "\u2028\x00"]
)
def test_a_models_text_stays_text(text):
    def edit(model):
        with model.edit(text):
            model.rename("a", text)
            model.node("relu").name = text
            model.node(text).attributes[text] = [text]
            model.add_node(text, [text], ["z"], domain=text, **{text: float("-inf"), "class": b"\xff"})
            model.metadata[text] = text

    editing.check_edit(editing.model(TEXT), edit)


def test_positions_after_a_transform_are_not_applied_to_another_graph():
    text = "g (float[2] x) => (float[2] y) { a = Identity(x) b = Relu(a) y = Neg(b) }"
    model = editing.model(text)
    onnxlens.simplify(model)
    assert "expect" not in model.script()
    model.nodes[1].op_type = "Abs"
    script = {}
    exec(model.script(), script)
    script["apply"](again := editing.model(text))
    assert again.to_bytes() == model.to_bytes()
    with pytest.raises(onnxlens.EditError, match="another graph"):
        script["apply"](editing.model(text.replace("Identity", "Exp")))


@pytest.mark.parametrize(("array", "cell"), [(np.ones(3, "f"), np.nan), (np.array(["a", "b"], object), "c")])
def test_one_cell_that_has_no_literal(array, cell):
    model = editing.model("g (float[2] x) => (float[2] y) { y = Relu(x) }")
    model.initializers["w"] = array
    editing.check_edit(onnxlens.load(editing.data(model)), lambda model: model.set_elements("w", 1, cell))
