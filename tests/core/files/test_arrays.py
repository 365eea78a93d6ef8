"""Tensors to and from files."""

import json

import ml_dtypes
import numpy as np
import onnx
import pytest

from onnxlens import LoadError, SaveError
from onnxlens.core.files import arrays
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
        ("1,5\n2", tensor("N", "M"), "'1,5' is ambiguous"),
        ("1,2\n3,04", ValueType("tensor", onnx.TensorProto.FLOAT), "'1,2' is ambiguous"),
        ("Wert\n1,5\n2,5", tensor("N", "M"), "one number with a decimal comma, or two numbers"),
        ("0,1,2\n1.5,2,3", None, "may number the columns or be data"),
        ("1,5;2.5;3", None, "mixes decimal commas and points"),
        ("1,2,3\n4,,6", None, "line 2, column 2 is empty"),
        ("1,2,3\n4,n/a,6", None, "line 2, column 2 has 'n/a'"),
        ("1,,3\n4,5,6", None, "line 1, column 2 is empty"),
        ("1,n/a,3\n4,5,6", None, "line 1, column 2 has 'n/a'"),
        ("1,n/a,\n4,5,6", None, "line 1, column 2 has 'n/a'"),
        ("1,2,3\n#DIV/0!,5,6", None, "line 2, column 1 has '#DIV/0!'"),
        ('value\n1.5\n""\n2', tensor("N"), "line 3 is empty"),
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


@pytest.mark.parametrize(
    ("content", "shape", "values"),
    [
        ("1,2\n3,4", ("A", "B"), [[1, 2], [3, 4]]),
        ("1,2\n3,04", ("A", "B"), [[1, 2], [3, 4]]),
        ("a,b\n-0,5\n01,007", ("N", 2), [[0, 5], [1, 7]]),
        ("1,2\n3,4", None, [[1, 2], [3, 4]]),
        ("1,5", ("N",), [1, 5]),
        ("1,5", (), 1.5),
        ("1,5\n2,25", ("N",), [1.5, 2.25]),
        ("1,5\n2,25", ("N", 1), [[1.5], [2.25]]),
        ("1,5\n2", None, [1.5, 2]),
        ("sep=;\n1,5\n2,25", ("A", "B"), [[1.5, 2.25]]),
    ],
)
def test_a_comma_separates_cells_where_the_shape_allows(read, content, shape, values):
    assert read(content, ValueType("tensor", onnx.TensorProto.FLOAT, shape)).tolist() == values


def as_files(cells):
    return {".csv": "\n".join(cells), ".json": f"[{', '.join(cells)}]"}.items()


@pytest.mark.parametrize(
    ("cells", "element", "values"),
    [
        ([str(2**62 + 1), "1"], "INT64", [2**62 + 1, 1]),
        ([str(2**53 + 1), "1.0", "1e3"], "INT64", [2**53 + 1, 1, 1000]),
        ([f"{2**53 + 1}.0", "9.223372036854775807e18"], "INT64", [2**53 + 1, 2**63 - 1]),
        ([str(2**64 - 1), "0.0"], "UINT64", [2**64 - 1, 0]),
        ([str(10**30), "1"], "DOUBLE", [1e30, 1]),
        (["0.30000000000000004", "3.14159265358979323846264338"], "DOUBLE", [0.1 + 0.2, np.pi]),
        (["1.0000000596046447753906251", "-1.0000001788139343261718749"], "FLOAT", [1 + 2**-23, -1 - 2**-23]),
    ],
)
def test_numbers_keep_every_digit(read, cells, element, values):
    for suffix, content in as_files(cells):
        assert read(content, tensor("N", element=getattr(onnx.TensorProto, element)), suffix).tolist() == values


@pytest.mark.parametrize(
    ("cells", "element", "message"),
    [
        ([f"{2**53}.5"], "INT64", "992.5, which int64 cannot"),
        (["1.00000000000000000001"], "INT32", "001, which int32 cannot"),
        (["1e-999"], "BOOL", "1e-999, which bool cannot"),
        (["NaN"], "INT64", "nan, which int64 cannot"),
        ([str(2**63)], "INT64", "808, which int64 cannot"),
        ([str(2**63), "-1"], "UINT64", "from -1 to"),
        (["1e400"], "DOUBLE", "'1e400', which is too large"),
    ],
)
def test_a_number_that_would_change_is_refused(read, cells, element, message):
    for suffix, content in as_files(cells):
        with pytest.raises(LoadError, match=message):
            read(content, tensor("N", element=getattr(onnx.TensorProto, element)), suffix)


@pytest.mark.parametrize(
    ("suffix", "content", "shape", "cells"),
    [
        (".csv", "007,1.10\n1e3,", ("A", "B"), [["007", "1.10"], ["1e3", ""]]),
        (".csv", "a;1,5\nb;2", ("A", "B"), [["a", "1,5"], ["b", "2"]]),
        (".csv", "a;b\nc;d", ("N",), ["a;b", "c;d"]),
        (".tsv", "a, b\tc\nd, e\tf", ("N", 2), [["a, b", "c"], ["d, e", "f"]]),
        (".txt", "Well, then.\nNo.", ("N",), ["Well, then.", "No."]),
        (".json", '["007", "1.10"]', ("N",), ["007", "1.10"]),
    ],
)
def test_text_keeps_its_cells(read, suffix, content, shape, cells):
    assert read(content, tensor(*shape, element=onnx.TensorProto.STRING), suffix).tolist() == cells


@pytest.mark.parametrize(("content", "message"), [("a,b\nc", "line 2 has 1 value"), ('"a,b\nc,d', "end of data")])
def test_a_broken_table_of_text_is_refused(read, content, message):
    with pytest.raises(LoadError, match=message):
        read(content, tensor("A", "B", element=onnx.TensorProto.STRING))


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
        np.float32([[7.038531e-26, 1e-45, -0.0], [3.4028235e38, 16777216, 1 / 3]]),
        np.float64([0.1 + 0.2, 5e-324, 1.7976931348623157e308]),
        np.float16([[65504, 6e-8], [0.1, 1.001]]),
        np.uint64([[2**64 - 1, 0], [2**53 + 1, 5]]),
        np.complex64([[0.1 - 2j, 3], [1j, np.inf]]),
        np.array(["007", "1.10", "a;b", "c\td", " e ", "#f", "sep=;"], object),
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


def test_numbered_columns_above_whole_numbers_are_a_header_only_if_nothing_else_fits(read):
    assert read("0,1,2\n7,8,9", tensor(1, 3)).tolist() == [[7, 8, 9]]
    assert read("0,1,2\n7,8,9").tolist() == [[0, 1, 2], [7, 8, 9]]
