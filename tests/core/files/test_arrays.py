"""Tensors to and from files."""

import json

import ml_dtypes
import numpy as np
import onnx
import pytest
from PIL import Image

from onnxlens import LoadError, SaveError
from onnxlens.core.files import arrays
from onnxlens.core.files.arrays import ImageOptions
from onnxlens.core.graph.types import ValueType

TABLE = np.float32([[1.5, -2, 1234.25], [0.125, 5, 6]])


def tensor(*shape, element=onnx.TensorProto.FLOAT):
    return ValueType("tensor", element, shape)


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, expected=None, suffix=".csv"):
        path = tmp_path / f"x{suffix}"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return arrays.read_value(path, expected or tensor("N", 3), name="x")

    return write_and_read


@pytest.mark.parametrize(
    "content",
    [
        "1.5,-2,1234.25\n0.125,5,6\n",
        "1.5;-2;1234.25\r\n0.125;5;6",
        "1,5;-2;1234,25\n0,125;5;6\n",
        "1,5;−2;1.234,25\n0,125;5;6\n",
        '"1,5","-2","1234,25"\n"0,125","5","6"\n',
        '1.5,-2,"1,234.25"\n0.125,5,6\n',
        "1.5\t-2\t1234.25\r0.125\t5\t6\r",
        "  1.5   -2  1.23425E+03\n.125 +5 6.\n",
        "\uff11\uff0e\uff15,-2,1234.25\n0.125,5,6\n",
        "a,b,c\n1.5,-2,1234.25\n0.125,5,6\n",
        "Readings 2024;;\n\nGröße;b;c\n1,5;-2;1234,25\n;;\n0,125;5;6\n\n\n".encode("cp1252"),
        "\ufeff1.5, -2, 1234.25,\n\n0.125, 5, 6,\n",
        "sep=;\n1,5;-2;1234,25\n0,125;5;6".encode("utf-16"),
        ",0,1,2\n0,1.5,-2,1234.25\n1,0.125,5,6\n",
        "# by numpy\n1.5\n-2\n1234.25\n0.125\n5\n6\n",
        "1,5\n-2\n1234,25\n0,125\n5\n6\n",
    ],
)
def test_a_table_is_read_however_it_was_saved(read, content):
    np.testing.assert_array_equal(read(content), TABLE, strict=True)


@pytest.mark.parametrize(
    ("content", "expected", "message"),
    [
        ("1.234;2;3", None, "'1.234' is ambiguous"),
        ("1,5\n2,5", tensor("N", "M"), "one number with a decimal comma, or two numbers"),
        ("0,1,2\n1.5,2,3", None, "may number the columns or be data"),
        ("1,5;2.5;3", None, "mixes decimal commas and points"),
        ("1,2,3\n4,,6", None, "line 2, column 2 is empty"),
        ("1,2,3\n4,n/a,6", None, "line 2, column 2 has 'n/a'"),
        ("1,,3\n4,5,6", None, "line 1, column 2 is empty"),
        ("1,n/a,3\n4,5,6", None, "line 1, column 2 has 'n/a'"),
        ("1,n/a,\n4,5,6", None, "line 1, column 2 has 'n/a'"),
        ("1,2,3\n#DIV/0!,5,6", None, "line 2, column 1 has '#DIV/0!'"),
        ("NA\n1\n2\n3", None, "line 1, column 1 has 'NA'"),
        ("1,2,3\n4,5", None, "line 2 has 2 values, and line 1 has 3"),
        ("1,2\n3,4", None, r"its shape is \[2, 2\]"),
        ("", None, "no row of numbers"),
        ("1,2.5", tensor(2, element=onnx.TensorProto.INT64), "2.5, which int64 cannot"),
        ("1,300", tensor(2, element=onnx.TensorProto.UINT8), "300, which uint8 cannot"),
        ("1e9", tensor(1, element=onnx.TensorProto.FLOAT16), "which float16 cannot"),
    ],
)
def test_a_table_that_is_unclear_or_wrong_says_where(read, content, expected, message):
    with pytest.raises(LoadError, match=message):
        read(content, expected)


@pytest.mark.parametrize(
    ("words", "encoding"),
    [
        *((["Ġand", "ÃŃ", "!!!", "«x»", "😀"], encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16")),
        (["naïve café", "é", "€"], "cp1252"),
        (["é", "\x81"], "latin-1"),
        (["encoding: latin_1", "+/v8", "ü"], "utf-8"),
    ],
)
def test_text_keeps_its_characters(read, words, encoding):
    expected = tensor("N", element=onnx.TensorProto.STRING)
    assert read("\n".join(words).encode(encoding), expected).tolist() == words
    assert read(json.dumps(words, ensure_ascii=False).encode(encoding), expected, ".json").tolist() == words


def test_large_integers_keep_every_digit(read):
    for suffix, content in {".csv": f"{2**62 + 1},1", ".json": f"[{2**62 + 1}, 1]"}.items():
        assert read(content, tensor(2, element=onnx.TensorProto.INT64), suffix).tolist() == [2**62 + 1, 1]


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(TABLE.tolist()),
        json.dumps(TABLE.ravel().tolist()).encode("utf-8-sig"),
        json.dumps({"other": 1, "x": TABLE.tolist()}, indent=2).encode("utf-16"),
        '[["1,5", "-2", "1234,25"], ["0,125", 5, 6]]',
    ],
)
def test_json(read, content):
    np.testing.assert_array_equal(read(content, suffix=".json"), TABLE, strict=True)


@pytest.mark.parametrize(
    ("suffix", "content", "message"),
    [
        (".json", "[[1, 2, 3], [4]]", "rows differ in length"),
        (".json", "[1, null, 3]", "null"),
        (".json", "[1, 2", "line 1 column 6"),
        (".json", '{"a": 1, "b": 2}', "holds 'a', 'b', and none is named 'x'"),
        (".json", '{"x": 1, "x": 2}', "twice"),
        (".npy", "1 2 3", "no NumPy file"),
        (".npz", "PK\3\4", "damaged"),
        (".pb", b"\xff\xff", "damaged"),
        (".png", "text", "cannot identify image"),
        (".xlsx", "", "must end in"),
    ],
)
def test_a_wrong_file_is_explained(read, suffix, content, message):
    with pytest.raises(LoadError, match=message):
        read(content, suffix=suffix)


def test_a_pickle_is_never_loaded(tmp_path):
    np.save(tmp_path / "x.npy", np.array([{}], object))
    with pytest.raises(LoadError, match="allow_pickle"):
        arrays.read_array(tmp_path / "x.npy")


@pytest.mark.parametrize("suffix", [".npy", ".csv", ".pb"])
@pytest.mark.parametrize(
    "array",
    [
        np.float32([[0.1, np.nan], [-np.inf, 1.234]]),
        np.float32([[0, 1], [0.5, 2]]),
        np.int64([[0, 1], [-(2**63), 2]]),
        np.array([True, False]),
        np.array([1.5, -3], ml_dtypes.bfloat16),
        np.array([-8, 7], ml_dtypes.int4),
        np.array([["=1+1", "a,\n'b"], ["", "é"]], object),
    ],
    ids=lambda array: array.dtype.name,
)
def test_what_is_written_reads_back(tmp_path, array, suffix):
    arrays.write_array(tmp_path / f"x{suffix}", array)
    expected = tensor(*array.shape, element=onnx.helper.np_dtype_to_tensor_dtype(array.dtype))
    found = arrays.read_value(tmp_path / f"x{suffix}", expected)
    assert (found.dtype, repr(found.tolist())) == (array.dtype, repr(array.tolist()))


def test_text_cannot_become_a_formula_in_a_spreadsheet(tmp_path):
    arrays.write_array(tmp_path / "x.csv", np.array(["=1+1"], object))
    assert (tmp_path / "x.csv").read_text().startswith("\"'=")


def test_named_values_go_through_npz_and_test_data(tmp_path):
    values = {"a/b": TABLE, "file": TABLE[0]}
    arrays.write_named(tmp_path / "x.npz", values)
    arrays.write_test_data(tmp_path / "test_data_set_0", values, {})
    for path in (tmp_path / "x.npz", tmp_path, tmp_path / "test_data_set_0"):
        np.testing.assert_equal(arrays.read_named(path, {"file": tensor(3), "a/b": tensor(2, 3)}), values)


def test_a_file_that_cannot_be_written_is_explained(tmp_path):
    for name in ("x.doc", "missing/x.npy"):
        with pytest.raises(SaveError):
            arrays.write_array(tmp_path / name, TABLE)


@pytest.mark.parametrize(
    ("expected", "options", "shape", "pixel"),
    [
        (tensor("N", 3, 8, 6), ImageOptions(), (1, 3, 8, 6), [1, 0.2, 0]),
        (tensor(2, 8, 6, 3, element=onnx.TensorProto.UINT8), ImageOptions(), (2, 8, 6, 3), [255, 51, 0]),
        (tensor(1, 3, 5, "W"), ImageOptions(normalization="signed"), (1, 3, 5, 10), [1, -0.6, -1]),
        (tensor("N", "H", "W", "C"), ImageOptions("nhwc", "none", bgr=True), (1, 10, 20, 3), [0, 51, 255]),
        (tensor(3, 4, 4), ImageOptions(normalization="imagenet"), (3, 4, 4), [2.2489, -1.1429, -1.8044]),
        (tensor(1, 1, 4, 4), ImageOptions(normalization="none"), (1, 1, 4, 4), [106]),
    ],
)
def test_an_image_is_resized_laid_out_and_normalised(tmp_path, expected, options, shape, pixel):
    Image.new("RGB", (20, 10), (255, 51, 0)).save(tmp_path / "x.png")
    found = arrays.read_value(tmp_path / "x.png", expected, image=options)
    assert found.shape == shape
    assert np.moveaxis(found, shape.index(len(pixel), len(shape) - 3), -1).reshape(-1, len(pixel))[0].tolist() == (
        pytest.approx(pixel, abs=1e-4)
    )


def test_numbered_columns_above_whole_numbers_are_a_header_only_if_nothing_else_fits(read):
    assert read("0,1,2\n7,8,9", tensor(1, 3)).tolist() == [[7, 8, 9]]
    assert read("0,1,2\n7,8,9").tolist() == [[0, 1, 2], [7, 8, 9]]
