import ml_dtypes
import numpy as np
import pytest
from onnx import numpy_helper

import onnxlens
from onnxlens.core.analysis.elements import take
from onnxlens.core.analysis.statistics import measure
from support import scene_models


def stored(array, tmp_path):
    path = tmp_path / "model.onnx"
    path.write_bytes(scene_models.of_nodes([], initializers=[numpy_helper.from_array(array, "w")]).SerializeToString())
    return onnxlens.load(path)._document.index.main.initializer("w")


def test_statistics_over_many_chunks_match_numpy(tmp_path):
    array = (np.random.default_rng(0).normal(size=3_000_001) + np.linspace(1000, 1010, 3_000_001)).astype(np.float32)
    array[[5, 2_000_000]], array[1_500_000], array[-1] = 0, np.nan, -np.inf
    found, finite = measure(stored(array, tmp_path), bins=10), array[np.isfinite(array)].astype(np.float64)
    assert (found.zeros, found.nans, found.infinities, found.first_nonfinite) == (2, 1, 1, 1_500_000)
    assert [found.minimum, found.maximum, found.mean, found.deviation] == pytest.approx(
        [finite.min(), finite.max(), finite.mean(), finite.std()]
    )
    assert found.histogram == np.histogram(finite, 10)[0].tolist()


@pytest.mark.parametrize("dtype", [bool, np.uint8, ml_dtypes.bfloat16, ml_dtypes.int4, np.complex64])
def test_every_kind_of_number_is_measured(dtype):
    found = measure(np.array([0, 1, 1, 0]).astype(dtype), bins=2)
    assert (found.mean, found.deviation, found.histogram) == (0.5, 0.5, [2, 2])


def test_extremes_do_not_overflow():
    found = measure(np.array([-1.7e308, 1.7e308]), bins=2)
    assert (found.mean, found.deviation, found.histogram) == (0, 1.7e308, [1, 1])


def test_nothing_to_measure():
    assert measure(np.array(["a"], object)) is None
    assert measure(np.zeros((0, 3)), bins=4).finite == 0


def test_take_reads_scattered_elements(tmp_path):
    array = np.arange(2_500_000, dtype=np.int32)
    positions = np.array([[2_499_999, 0], [7, 7], [1_048_575, 1_048_576]])
    assert take(stored(array, tmp_path), positions).tolist() == positions.tolist()
