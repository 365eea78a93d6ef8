import ml_dtypes
import numpy as np
import pytest
from onnx import numpy_helper

import onnxlens
from onnxlens.core.graph.elements import ELEMENTS, find_element
from onnxlens.core.scene.scene import ValueRef
from onnxlens.core.workbench.catalogue import make_workbench
from onnxlens.core.workbench.element_text import exact_text, parse_elements
from onnxlens.core.workbench.features.tensors.open_tensor import OpenTensor
from onnxlens.core.workbench.features.tensors.view import TensorView
from onnxlens.core.workbench.jobs import Jobs
from support import scene_models


def viewing(array):
    model = onnxlens.load(scene_models.of_nodes([], initializers=[numpy_helper.from_array(array, "w")]))
    bench = make_workbench(model)
    bench.start()
    OpenTensor.of(bench).show(ValueRef(bench.document.index.main, "w"))
    return bench


def shown(view):
    return view.cells(range(view.rows), range(view.columns))


def test_any_two_axes_of_any_rank():
    array = np.arange(120).reshape(2, 3, 4, 5)
    view = OpenTensor.of(viewing(array)).view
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
    assert shown(OpenTensor.of(viewing(array)).view) == cells


def test_pasting_is_one_undo_step_and_the_view_follows():
    bench = viewing(np.zeros((3, 3), np.float32))
    OpenTensor.of(bench).view.paste(range(1, 2), range(1, 2), "1\t2\r\n3\t4\r\n")
    assert bench.model.initializers["w"].tolist() == [[0, 0, 0], [0, 1, 2], [0, 3, 4]]
    assert OpenTensor.of(bench).view.statistics.maximum == 4
    bench.model.undo()
    assert OpenTensor.of(bench).view.statistics.maximum == 0


@pytest.mark.parametrize(
    ("dtype", "text", "reason"),
    [
        (np.uint8, "256", "outside the range"),
        (np.float16, "1e6", "outside the range"),
        (np.float64, "1e999", "outside the range"),
        (ml_dtypes.float8_e4m3fn, "inf", "outside the range"),
        (np.int64, "1.5", "whole number"),
        (np.float32, "1,500", "a number such as"),
        (np.float32, "1\t2\n3", "one length"),
        (np.float32, "1\n2\n3", "do not fit"),
    ],
)
def test_what_does_not_fit_is_refused(dtype, text, reason):
    bench = viewing(np.zeros((2, 2), dtype))
    with pytest.raises(onnxlens.EditError, match=reason):
        OpenTensor.of(bench).view.paste(range(1), range(1), text)
    assert not bench.model.undo()


@pytest.mark.parametrize("element", [each for each in ELEMENTS.values() if each.bits], ids=lambda each: each.name)
def test_cell_text_reads_back_exactly(element):
    array = np.array([1, 1 / 3, 0.7]).astype(element.dtype)
    assert parse_elements([exact_text(value) for value in array], element.code).tobytes() == array.tobytes()


def computed_view(array, maker="Relu", name="y"):
    return TensorView(name, array, Jobs(None, pytest.fail), maker=maker)


@pytest.mark.parametrize(
    ("shape", "maker", "name", "title"),
    [
        ((1, 16, 9, 9), "Relu", "y", "Maps"),
        ((2, 12, 8, 8), "Softmax", "y", "Heads"),
        ((1, 1, 4000), "Tanh", "y", "Line"),
        ((1, 1000), "Gemm", "y", "Top 10"),
        ((1, 8, 64), "MatMul", "logits", "Top 10"),
        ((1, 8, 384), "Add", "y", "Table"),
        ((16, 3, 3, 3), "", "a weight", "Table"),
        ((1, 0, 4, 4), "Relu", "y", "Table"),
    ],
)
def test_a_computed_value_opens_as_what_it_most_likely_is(shape, maker, name, title):
    view = computed_view(np.zeros(shape, np.float32), maker, name)
    assert view.pictures[view.picture] == title


def test_maps_come_in_pages_with_nan_picked_out():
    array = np.zeros((2, 100, 4, 5), np.float32)
    array[1, 70, 2, 3] = np.nan
    view = computed_view(array)
    view.set_axis(0, "1")
    view.set_axis(1, "66")
    tiles = view.tiles(dark=False)
    assert (tiles.first, tiles.total, tiles.pixels.shape) == (64, 100, (36, 4, 5, 4))
    assert np.argwhere((tiles.pixels != tiles.pixels[0, 0, 0]).any(axis=-1)).tolist() == [[6, 2, 3]]
    view.open_tile(70)
    assert (view.picture, view.cells(range(2, 3), range(3, 4))) == ("table", [["nan"]])


def test_a_long_line_keeps_every_peak_and_every_inf():
    signal = np.zeros((2, 100_000), np.float32)
    signal[1, [777, 50_001]] = 9, np.inf
    view = computed_view(signal)
    view.set_axis(0, "1")
    line = view.line()
    assert (line.high, line.highs.index(9), line.nonfinite) == (9, 777 // line.stride, [50_001 // line.stride])
    assert view.go_to(view.position_on_line(777)) == (1, 777)


def test_logits_are_ranked_with_their_softmax_and_probabilities_as_they_are():
    ranking = computed_view(np.log(np.float32([[1, 6, 3]])) + 1000).ranking()
    assert (ranking.indices, ranking.shares) == ([1, 2, 0], pytest.approx([0.6, 0.3, 0.1], abs=1e-4))
    assert computed_view(np.float32([0.25, 0.75])).ranking().shares == [0.75, 0.25]
    assert computed_view(np.float32([np.nan, 1, 2])).ranking().indices == [2, 1, 0]


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.int8, np.uint64, ml_dtypes.bfloat16])
@pytest.mark.parametrize("odd", ["7", "0.1", "300", "-1", "1e6", "1e999", "nan", "inf", "0,5", "x", str(2**63)])
def test_many_cells_are_read_as_each_would_be_alone(dtype, odd):
    def read(texts):
        try:
            return parse_elements(texts, find_element(np.dtype(dtype)).code)[-1:].tobytes()
        except onnxlens.EditError as error:
            return str(error)

    assert read(["1"] * 40 + [odd]) == read([odd])
