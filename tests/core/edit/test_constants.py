"""Edits of initializers and Constants."""

import tracemalloc

import ml_dtypes
import numpy as np
import pytest

import onnxlens
from onnxlens.core.document.model import document_of
from onnxlens.core.edit import contents, operands, weights
from onnxlens.core.graph.constants import find_stored
from support import editing

VALUES = "{1, 2, 3, 4, 5, 6}"
HOLDERS = {
    "initializer": f"<float[2,3] w = {VALUES}> {{",
    "Constant": f"{{ w = Constant<value = float[2,3] {VALUES}>()",
}


def make(holder="initializer"):
    return editing.model(f"g (float[1] x) => (float[2,3] y) {HOLDERS[holder]} [add] a = Add(x, w) y = Mul(a, w) }}")


def apply(model, edit, *arguments):
    document = document_of(model)
    editing.check_edit(model, lambda _: edit(document.history, document.index.main, "w", *arguments))
    found = find_stored(document.index.main, "w")
    return found and found.array()


@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize(
    ("edit", "arguments", "expected"),
    [
        (contents.set_slice, [(1, -1), "0,5"], np.float32([[1, 2, 3], [4, 5, 0.5]])),
        (contents.set_slice, [np.s_[:, 0], [7, np.nan]], np.float32([[7, 2, 3], [np.nan, 5, 6]])),
        (contents.fill, [0.1], np.full((2, 3), 0.1, np.float32)),
        (contents.scale, [2, 1], np.float32([[3, 5, 7], [9, 11, 13]])),
        (contents.cast, ["bfloat16"], np.array([[1, 2, 3], [4, 5, 6]], ml_dtypes.bfloat16)),
        (contents.cast, ["int4"], np.array([[1, 2, 3], [4, 5, 6]], ml_dtypes.int4)),
        (contents.reshape, [[3, -1]], np.float32([[1, 2], [3, 4], [5, 6]])),
        (weights.set_constant, [np.array(["a", "'b\n"])], np.array(["a", "'b\n"], object)),
    ],
)
def test_edits(holder, edit, arguments, expected):
    np.testing.assert_array_equal(apply(make(holder), edit, *arguments), expected, strict=True)


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        ("int8", 128),
        ("uint8", -1),
        ("int32", 1.5),
        ("int64", 2.0**63),
        ("int64", "9223372036854775808"),
        ("int32", np.nan),
        ("float16", 1e5),
        ("float32", "1,234"),
        ("float32", "many"),
        ("float32", 1j),
        (ml_dtypes.float4_e2m1fn, 100),
        ("bool", 2),
    ],
)
def test_a_value_that_does_not_fit_is_refused(dtype, value):
    model = make()
    model.initializers["w"] = np.zeros(2, dtype)
    with pytest.raises(onnxlens.EditError):
        model.set_elements("w", 0, value)


def test_the_largest_integers_stay_exact():
    model = make()
    model.initializers["w"] = np.zeros(2, np.int64)
    model.set_elements("w", ..., ["9223372036854775807", "-9223372036854775808"])
    assert model.initializers["w"].tolist() == [2**63 - 1, -(2**63)]


def test_an_initializer_becomes_an_input_and_back():
    model = make()
    assert apply(model, weights.initializer_to_input) is None
    assert [(value.name, value.shape) for value in model.inputs] == [("x", (1,)), ("w", (2, 3))]
    assert not apply(model, weights.input_to_initializer).any()
    assert ([value.name for value in model.inputs], model.problems) == (["x"], [])


def test_a_shared_constant_can_change_for_one_node():
    model = make()
    document, node = document_of(model), model.node("add")._node
    assert operands.uses(document.index.main, "w") == 2
    own = editing.check_edit(model, lambda _: operands.unshare(document.history, node, 1))
    model.set_elements(own, ..., 0)
    assert (model.initializers["w"].sum(), model.initializers[node.inputs[1]].sum()) == (21, 0)
    assert operands.unshare(document.history, node, 1) == own


def test_editing_cells_does_not_copy_the_tensor():
    model = make()
    model.initializers["w"] = np.zeros(4_000_000, np.float32)
    tracemalloc.start()
    for position in range(20):
        model.set_elements("w", position, 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1_000_000
    assert model.initializers["w"].sum() == 20
