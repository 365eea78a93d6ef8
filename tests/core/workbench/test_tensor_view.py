import ml_dtypes
import numpy as np
import pytest
from onnx import numpy_helper

import onnxlens
from onnxlens.core.graph.elements import ELEMENTS
from onnxlens.core.scene.scene import ValueRef
from onnxlens.core.workbench.element_text import exact_text, parse_elements
from onnxlens.core.workbench.workbench import Workbench
from support import scene_models


def viewing(array):
    model = onnxlens.load(scene_models.of_nodes([], initializers=[numpy_helper.from_array(array, "w")]))
    bench = Workbench(model)
    bench.start()
    bench.show_tensor(ValueRef(bench.document.index.main, "w"))
    return bench


def shown(view):
    return view.cells(range(view.rows), range(view.columns))


def test_any_two_axes_of_any_rank():
    array = np.arange(120).reshape(2, 3, 4, 5)
    view = viewing(array).tensor
    view.set_axis(1, "2")
    assert shown(view) == array[0, 2].astype(str).tolist()
    view.set_axis(0, "columns")
    view.set_axis(3, "4")
    assert shown(view) == array[:, 2, :, 4].T.astype(str).tolist()


@pytest.mark.parametrize(
    ("array", "cells"),
    [(np.array(False), [["false"]]), (np.array([1, 2]), [["1"], ["2"]]), (np.zeros((0, 2)), [])],
)
def test_low_ranks(array, cells):
    assert shown(viewing(array).tensor) == cells


def test_pasting_is_one_undo_step_and_the_view_follows():
    bench = viewing(np.zeros((3, 3), np.float32))
    bench.tensor.paste(range(1, 2), range(1, 2), "1\t2\r\n3\t4\r\n")
    assert bench.model.initializers["w"].tolist() == [[0, 0, 0], [0, 1, 2], [0, 3, 4]]
    assert bench.tensor.statistics.maximum == 4
    bench.model.undo()
    assert bench.tensor.statistics.maximum == 0


@pytest.mark.parametrize(
    ("dtype", "text", "reason"),
    [
        (np.uint8, "256", "outside the range"),
        (np.float16, "1e6", "outside the range"),
        (np.float64, "1e999", "outside the range"),
        (ml_dtypes.float8_e4m3fn, "inf", "outside the range"),
        (np.int64, "1.5", "whole number"),
        (np.float32, "1,5", "a number such as"),
        (np.float32, "1\t2\n3", "one length"),
        (np.float32, "1\n2\n3", "do not fit"),
    ],
)
def test_what_does_not_fit_is_refused(dtype, text, reason):
    bench = viewing(np.zeros((2, 2), dtype))
    with pytest.raises(onnxlens.EditError, match=reason):
        bench.tensor.paste(range(1), range(1), text)
    assert not bench.model.undo()


@pytest.mark.parametrize("element", [each for each in ELEMENTS.values() if each.bits], ids=lambda each: each.name)
def test_cell_text_reads_back_exactly(element):
    array = np.array([1, 1 / 3, 0.7]).astype(element.dtype)
    assert parse_elements([exact_text(value) for value in array], element.code).tobytes() == array.tobytes()
