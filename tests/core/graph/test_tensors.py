import gc
import tracemalloc

import numpy as np
import pytest
from onnx import SparseTensorProto, TensorProto, helper, numpy_helper

import onnxlens
from onnxlens.core.files.model_file import ModelFile
from onnxlens.core.graph.array_cache import ArrayCache
from onnxlens.core.graph.blobs import MemoryBlob
from onnxlens.core.graph.elements import ELEMENTS
from onnxlens.core.graph.tensors import TensorStore
from support.file_models import holding, referring, write

NUMERIC = [element for element in ELEMENTS.values() if element.bits]
every_type = pytest.mark.parametrize("element", NUMERIC, ids=lambda element: element.name)


def any_bits(element, count, seed=0):
    """Every bit pattern of the type may occur, but for signalling NaNs in the wide floats."""
    random = np.random.default_rng(seed)
    if element.dtype.kind in "fc" and element.bits >= 32:
        parts = random.standard_normal((2, count))
        return (parts[0] + 1j * parts[1] if element.dtype.kind == "c" else parts[0]).astype(element.dtype)
    top = 2 if element.name == "bool" else min(2**element.bits, 256)
    return random.integers(0, top, count * element.dtype.itemsize, np.uint8).view(element.dtype)


def in_typed_field(element, array):
    """Spelled out from onnx.proto, since helper.make_tensor saturates and rounds."""
    proto = TensorProto(name="w", data_type=element.code, dims=array.shape)
    if element.bits in (2, 4):
        entries = np.frombuffer(numpy_helper.from_array(array).raw_data, np.uint8)
    elif element.dtype.kind == "c":
        entries = array.view(array.real.dtype)
    elif "float" in element.name and element.bits < 32:
        entries = array.view(f"u{element.dtype.itemsize}")
    else:
        entries = array.view(np.uint8) if element.name == "bool" else array
    getattr(proto, helper.tensor_dtype_to_field(element.code)).extend(entries.tolist())
    return proto


def opened(proto):
    return ModelFile(holding(proto)).index.main.initializer("w")


def assert_same(found, expected):
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    assert found.tobytes() == expected.tobytes()


class CountingBlob(MemoryBlob):
    bytes_read = 0

    def read(self, start, length):
        self.bytes_read += length
        return super().read(start, length)


@every_type
@pytest.mark.parametrize("count", [0, 7, 270_001])
@pytest.mark.parametrize("storage", ["raw", "typed", "external"])
def test_every_type_reads_the_same_from_every_storage(element, count, storage, tmp_path):
    array = any_bits(element, count)
    proto = in_typed_field(element, array) if storage == "typed" else numpy_helper.from_array(array, "w")
    assert_same(numpy_helper.to_array(proto), array)
    if storage == "external":
        (tmp_path / "data").write_bytes(b"odd" + proto.raw_data)
        proto = referring("data", [count], "w", offset=3)
        proto.data_type = element.code
    file = ModelFile(holding(proto).SerializeToString(), tmp_path)
    tensor = file.index.main.initializer("w")

    assert tensor.fault() is None
    for start, stop in [(1, 6), (3, 3), (5, 2), (count // 2, count // 2 + 99_999), (max(count - 2, 0), count + 5)]:
        assert_same(tensor.elements(start, stop), array[start:stop])
    assert_same(tensor.array(), array)
    assert file.to_bytes() == holding(proto).SerializeToString()
    assert_same(numpy_helper.to_array(file.to_proto().graph.initializer[0]), array)


def test_minus_one_and_false_are_shown_as_they_are():
    assert opened(TensorProto(name="w", data_type=TensorProto.INT64, raw_data=b"\xff" * 8)).array().item() == -1
    false = opened(TensorProto(name="w", data_type=TensorProto.BOOL, raw_data=b"\0")).array()
    assert false.shape == () and false.item() is False


def test_any_nonzero_byte_is_true():
    array = opened(TensorProto(name="w", data_type=TensorProto.BOOL, dims=[2], raw_data=b"\0\x02")).array()
    assert array.view(np.uint8).tolist() == [0, 1]


def test_strings_that_are_not_utf8_survive_an_edit_of_their_neighbour():
    store = TensorStore()
    proto = TensorProto(data_type=TensorProto.STRING, dims=[3], string_data=["é\0".encode(), b"\xff\xfe", b""])
    assert store.tensor(proto).elements(0, 1).tolist() == ["é\0"]
    patched = store.patch(proto, np.array([2]), np.array(["new"], object))
    assert list(patched.string_data) == ["é\0".encode(), b"\xff\xfe", b"new"]


@every_type
def test_encoding_agrees_with_onnx(element):
    store, array = TensorStore(), any_bits(element, 3 * 1667).reshape(3, -1).T
    for part in (array, array[:3], array[1, 1, ...]):
        proto = store.encode("w", part)
        store.fill(proto)
        assert proto == numpy_helper.from_array(part, "w")


def test_encoding_copies_the_array_and_keeps_all_that_is_not_data():
    like = helper.make_tensor("w", TensorProto.FLOAT, [1], [1.0])
    like.doc_string = "doc"
    like.metadata_props.add(key="k", value="v")
    like.MergeFromString(b"\xf8\x07\x2a")
    store, array = TensorStore(), np.arange(500, dtype=">i4")
    proto = store.encode("w", array, like)
    array[0] = 9
    assert store.tensor(proto).array().tolist() == list(range(500))
    assert (proto.doc_string, proto.metadata_props, proto.float_data) == ("doc", like.metadata_props, [])
    assert proto.SerializeToString().endswith(b"\xf8\x07\x2a")


@pytest.mark.parametrize(
    "array", [np.array([1, "a", None], object), np.zeros(2, "datetime64[s]"), np.array(["\ud800"])]
)
def test_what_onnx_cannot_hold_is_an_edit_error(array):
    with pytest.raises(onnxlens.EditError):
        TensorStore().encode("w", array)


@every_type
@pytest.mark.parametrize("count", [5, 3001])
def test_patches_stack_and_leave_the_original(element, count):
    store, original = TensorStore(), any_bits(element, count)
    first = proto = in_typed_field(element, original)
    expected = original.copy()
    for seed in range(1, 4):
        positions = np.append(np.random.default_rng(seed).integers(0, count, 20), [0, 1, count - 1, 1])
        values = any_bits(element, positions.size, seed)
        proto = store.patch(proto, positions, values)
        for k, position in enumerate(positions):
            expected[position : position + 1] = values[k : k + 1]
        assert_same(store.tensor(proto).elements(1, count - 1), expected[1:-1])
        assert_same(store.tensor(proto).array(), expected)
    assert_same(store.tensor(first).array(), original)


def test_one_cell_is_edited_and_read_without_the_rest():
    store, blob = TensorStore(), CountingBlob(bytes(2**24))
    proto = TensorProto(data_type=TensorProto.FLOAT, dims=[2**22], raw_data=store.add(blob))
    store.patch(proto, np.array([0]), np.float32([0]))  # NumPy imports some of its parts at first use
    tracemalloc.start()
    patched = store.patch(proto, np.array([70]), np.float32([2.5]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**18
    assert store.tensor(patched).fault() is None
    assert store.tensor(patched).elements(69, 72).tolist() == [0, 2.5, 0]
    assert blob.bytes_read == 12


def test_thousands_of_edits_of_one_tensor_need_no_recursion():
    store = TensorStore()
    proto = store.encode("w", np.zeros(2000, np.int32))
    for k in range(2000):
        proto = store.patch(proto, np.array([k]), np.int32([k]))
    assert store.tensor(proto).array().tolist() == list(range(2000))


@pytest.mark.parametrize(("positions", "values"), [([4], [1]), ([-1], [1]), ([0.5], [1]), ([0, 1], [1, 2, 3])])
def test_a_patch_that_does_not_fit_is_refused(positions, values):
    store = TensorStore()
    with pytest.raises(onnxlens.EditError):
        store.patch(store.encode("w", np.zeros(4)), np.array(positions), np.array(values))


@pytest.mark.parametrize(
    ("fields", "code", "words"),
    [
        ({"dims": [3], "raw_data": bytes(8)}, "data-size", "needs 12 bytes, but it has 8"),
        ({"dims": [1], "raw_data": bytes(4000)}, "data-size", "needs 4 bytes, but it has 4,000"),
        ({"dims": [10**6, 10**5], "raw_data": bytes(4)}, "data-size", "needs 400,000,000,000 bytes, but it has 4"),
        ({"dims": [3], "float_data": [1]}, "data-size", "needs 3 entries of float_data, but it has 1"),
        ({"dims": [3], "float_data": [1] * 500}, "data-size", "needs 12 bytes, but it has 2,000"),
        ({"dims": [2], "int64_data": [1, 2]}, "data-size", "float_data, but it has 0"),
        ({"dims": [10**9], "data_type": 7, "int64_data": [1] * 70_000}, "data-size", "its 70,000 bytes"),
        ({"dims": [2**40, 2**40]}, "tensor-dims", "over the limit"),
        ({"dims": [0, 2**62, 2**62]}, "tensor-dims", "over the limit"),
        ({"dims": [2**62] * 100_000}, "tensor-dims", "100,000 dims"),
        ({"dims": [-2, -2], "raw_data": bytes(16)}, "tensor-dims", "negative"),
        ({"data_type": 0}, "tensor-type", "element type"),
        ({"data_type": 999, "raw_data": bytes(2000)}, "tensor-type", "999"),
    ],
)
def test_dims_that_lie_are_a_fault_and_are_not_read(fields, code, words):
    tensor = opened(TensorProto(**{"name": "w", "data_type": TensorProto.FLOAT, **fields}))
    assert tensor.fault()[0] == code
    assert words in tensor.fault()[1] and "'w'" in tensor.fault()[1]
    assert tensor.byte_size >= 0
    for read in (tensor.array, lambda: tensor.elements(0, 1)):
        with pytest.raises(onnxlens.LoadError, match=words):
            read()


def test_a_wrong_count_of_many_varints_shows_at_the_first_read():
    tensor = opened(TensorProto(name="w", data_type=TensorProto.INT64, dims=[50_000], int64_data=[300] * 40_000))
    with pytest.raises(onnxlens.LoadError, match="50,000 entries of int64_data, but it has 40,000"):
        tensor.elements(0, 1)
    assert tensor.fault()[0] == "data-size"


def sparse(values, indices, dims):
    values, indices = numpy_helper.from_array(np.array(values), "w"), numpy_helper.from_array(np.array(indices))
    return SparseTensorProto(values=values, indices=indices, dims=dims)


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_tensors_are_made_dense(indices):
    assert opened(sparse([7, 8], indices, [2, 3])).array().tolist() == [[0, 7, 0], [0, 0, 8]]
    assert opened(sparse(["a", "b"], indices, [2, 3])).elements(1, 4).tolist() == ["a", "", ""]


def test_a_sparse_tensor_may_have_no_values():
    assert opened(sparse([], [], [2])).array().tolist() == [0, 0]


def test_a_huge_sparse_tensor_is_read_in_runs_only():
    tensor = opened(sparse([7], [10**10], [10**6, 10**6]))
    assert tensor.elements(10**10 - 1, 10**10 + 1).tolist() == [0, 7]
    with pytest.raises(onnxlens.LoadError, match="over the limit of 1 GiB"):
        tensor.array()


@pytest.mark.parametrize("indices", [[6], [-1], [[0, 3]], [0, 1], [[0, 0, 0]], [0.0]])
def test_bad_sparse_indices_are_a_fault(indices):
    tensor = opened(sparse([7], indices, [2, 3]))
    assert tensor.fault()[0] == "sparse-layout"
    with pytest.raises(onnxlens.LoadError):
        tensor.array()


@pytest.mark.parametrize("count", [3, 3000])
@pytest.mark.parametrize("name", ["float32", "int4"])
def test_arrays_cannot_be_made_writable(name, count, tmp_path):
    array = any_bits(next(element for element in NUMERIC if element.name == name), count)
    found = onnxlens.load(write(holding(numpy_helper.from_array(array, "w")), tmp_path / "m.onnx")).initializers["w"]
    with pytest.raises(ValueError, match="WRITEABLE"):
        found.flags.writeable = True


def test_a_second_look_reads_nothing():
    store, blob = TensorStore(), CountingBlob(bytes(4000))
    proto = TensorProto(data_type=TensorProto.FLOAT, dims=[10, 100], raw_data=store.add(blob))
    store.tensor(proto).array()
    store.tensor(proto).array()
    assert blob.bytes_read == 4000


def test_the_cache_keeps_to_its_budget_and_finds_what_is_still_held():
    cache, held = ArrayCache(budget=100), np.zeros(500, np.uint8)
    cache.put("held", held)
    for key in "abc":
        cache.put(key, np.zeros(40, np.uint8))
        cache.get("a")
    gc.collect()
    assert [cache.get(key) is not None for key in "abc"] == [True, False, True]
    assert cache.get("held") is held
    del held
    assert cache.get("held") is None
