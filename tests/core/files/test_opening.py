import gc
import gzip
import io
import json
import os
import pickle
import struct
import zipfile

import numpy as np
import onnx
import pytest
from onnx import ModelProto, TensorProto, helper, numpy_helper

import onnxlens
from onnxlens.core.errors import CancelledError
from onnxlens.core.files import disk, limits, reading
from onnxlens.core.files.diagnosis import DamagedModelError, MissingFileError, NotAModelError
from onnxlens.core.files.model_file import ModelFile
from onnxlens.core.graph.tensors import TensorStore
from onnxlens.core.progress import Progress
from support.file_models import chain, field, holding, nested_ifs, weight, write


def test_every_kind_of_source_gives_the_same_model(tmp_path):
    proto = chain()
    data = proto.SerializeToString()
    path = write(proto, tmp_path / "mö del 模型" / "A b.ONNX.json")
    with path.open("rb") as stream:
        for source in (path, str(path), data, bytearray(data), memoryview(data), io.BytesIO(data), stream, proto):
            model = onnxlens.load(source)
            assert model.to_bytes() == data
            assert model.to_proto() == proto


def test_the_source_and_the_results_are_independent_of_the_model():
    proto = chain()
    data = bytearray(proto.SerializeToString())
    models = [onnxlens.load(proto), onnxlens.load(data)]
    proto.graph.Clear()
    data[:] = bytes(len(data))
    for model in models:
        model.to_proto().graph.Clear()
        assert model.to_proto() == chain()


def test_a_proto_too_large_to_serialise_is_copied_tensor_by_tensor():
    store = TensorStore()
    proto, skeleton = reading._copy_huge_model(chain(), store)
    assert len(skeleton.data) < 1000
    store.fill(proto)
    assert proto == chain()


@pytest.mark.parametrize("form", ["textproto", "json", "onnxtxt"])
@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\r\n")]
)
@pytest.mark.filterwarnings("ignore:The onnxtxt format is experimental")
def test_text_forms_are_known_by_content_and_saved_as_binary(form, encoding, newline, tmp_path):
    serializer = onnx.serialization.registry.get(form)
    text = serializer.serialize_proto(chain(1)).decode()
    comment = "" if form == "json" else "# ein Kommentär { (\n"
    path = tmp_path / "model.onnx"
    path.write_bytes(f"\n{comment}{text}".replace("\n", newline).encode(encoding))
    onnxlens.load(path).save(path)
    assert ModelProto.FromString(path.read_bytes()) == serializer.deserialize_proto(text, ModelProto())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("shift", range(2))
def test_a_long_text_form_opens_wherever_its_characters_fall(encoding, shift):
    text = f'graph {{ doc_string: "{"a" * shift}{"😀" * 300_000}" }}'
    assert onnxlens.load(text.encode(encoding)).to_proto().graph.doc_string.count("😀") == 300_000


def test_onnx_text_needs_no_header_and_json_may_use_camel_case():
    assert onnxlens.load(b"g (float[N] x) => (float[N] y) { y = Relu(x) }").nodes[0].op_type == "Relu"
    assert onnxlens.load(b'{"irVersion": "8", "graph": {"node": [{"opType": "Abs"}]}}').nodes[0].op_type == "Abs"


def test_large_tensors_stay_on_disk_wherever_they_are(tmp_path, monkeypatch):
    big = weight(0, 512)
    raw, typed = numpy_helper.from_array(big, "w"), helper.make_tensor("t", TensorProto.FLOAT, big.shape, big)
    half = helper.make_tensor("h", TensorProto.FLOAT16, big.shape, big.astype(np.float16))
    constant = helper.make_node("Constant", [], ["c"], value=raw)
    branch = helper.make_graph([constant], "branch", [], [], [typed])
    indices = numpy_helper.from_array(np.arange(big.size))
    proto = holding(raw, typed, half, helper.make_sparse_tensor(numpy_helper.from_array(big.ravel()), indices, [10**6]))
    proto.graph.node.extend([constant, helper.make_node("Custom", [], [], body=branch, many=[raw, typed])])
    proto.functions.append(helper.make_function("local", "F", [], ["c"], [constant], []))
    proto.training_info.add().initialization.CopyFrom(branch)
    path = write(proto, tmp_path / "m.onnx")
    lengths, real = [], disk._read_into
    monkeypatch.setattr(disk, "_read_into", lambda file, at, data: lengths.append(len(data)) or real(file, at, data))

    file = ModelFile(path)

    assert sum(lengths) < file.size / 10 and file.index.proto.ByteSize() < 2000
    assert file.to_proto() == proto
    file.index.proto.doc_string = proto.doc_string = "so that the file is put together anew"
    assert file.to_bytes() == proto.SerializeToString()


def test_broken_graphs_open_and_round_trip():
    nodes = [
        helper.make_node("Relu", ["b"], ["a"], "twin"),
        helper.make_node("NoSuchOperator", ["a", "dangling"], ["b"], "twin"),
        helper.make_node("Relu", ["a"], ["a"]),
    ]
    proto = ModelProto(graph=helper.make_graph(nodes, "", [], [], [TensorProto(name="w"), TensorProto(name="w")]))
    model = onnxlens.load(proto.SerializeToString())
    assert len(model.nodes) == 3
    assert model.to_bytes(force=True) == proto.SerializeToString()


def archive(*names):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as file:
        for name in names:
            file.writestr(name, b"content")
    return buffer.getvalue()


def safetensors(padding):
    described = json.dumps({"w": {"dtype": "F32", "shape": [1], "data_offsets": [0, 4]}}).encode() + b" " * padding
    return struct.pack("<Q", len(described)) + described + bytes(4)


NOT_MODELS = {
    "is empty": b"",
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n",
    "HTML page": b"\n\n<!DOCTYPE html>\n<html><body>Sign in</body></html>",
    "lone ONNX tensor": numpy_helper.from_array(weight(0), "w").SerializeToString(),
    "lone ONNX tensor.*no graph": TensorProto(data_type=7, dims=[0], raw_data=b"").SerializeToString() + b":\0",
    "bare graph": chain().graph.SerializeToString(),
    r"\.ort file": b"\x14\0\0\0ORTM" + bytes(40),
    "TFLite": b"\x1c\0\0\0TFL3" + bytes(40),
    "GGUF.*no graph": b"GGUF\x03\0\0\0" + bytes(40),
    "safetensors.*no graph": safetensors(0),
    "PyTorch checkpoint.*no graph": archive("archive/data.pkl", "archive/data/0"),
    "PyTorch checkpoint": pickle.dumps(0x1950A86A20F9469CFC6C, protocol=2),
    "TorchScript": archive("m/data.pkl", "m/code/__torch__.py", "m/constants.pkl"),
    r"\.npz": archive("w.npy"),
    "ZIP archive": archive("model.onnx"),
    "unpack it first": gzip.compress(chain().SerializeToString(), mtime=0),
    "text, which begins 'Entry not found'": b"Entry not found",
    "text, which begins '{'": b'{\n "architectures": ["BertModel"]}',
    "data file": bytes(5000),
}


@pytest.mark.parametrize("words", NOT_MODELS)
def test_what_is_not_a_model_is_named(words, tmp_path):
    (tmp_path / "file.onnx").write_bytes(NOT_MODELS[words])
    with pytest.raises(NotAModelError, match=words) as caught:
        onnxlens.load(tmp_path / "file.onnx")
    assert str(caught.value).startswith("'file.onnx' is ") and "\n" not in str(caught.value)
    with pytest.raises(NotAModelError, match=words):
        onnxlens.load(NOT_MODELS[words])


def test_safetensors_are_known_whatever_their_first_bytes_mean_to_protobuf():
    for padding in range(256):
        with pytest.raises(NotAModelError, match="safetensors"):
            onnxlens.load(safetensors(padding))


def test_a_real_ort_file_is_named(tmp_path):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.optimized_model_filepath = str(tmp_path / "m.ort")
    onnxruntime.InferenceSession(chain().SerializeToString(), options, providers=["CPUExecutionProvider"])
    with pytest.raises(NotAModelError, match=r"an \.ort file"):
        onnxlens.load(tmp_path / "m.ort")


def test_paths_that_lead_to_no_file(tmp_path):
    for path in (tmp_path / "absent.onnx", "a\0b"):
        with pytest.raises(MissingFileError, match="no such file"):
            onnxlens.load(path)
    write(chain(), tmp_path / "inside.onnx")
    with pytest.raises(NotAModelError, match=r"is a folder.*inside\.onnx"):
        onnxlens.load(tmp_path)


@pytest.mark.skipif(os.name == "nt", reason="needs links and pipes")
def test_links_and_pipes_that_lead_to_no_file(tmp_path):
    (tmp_path / "dangling").symlink_to("absent")
    (tmp_path / "loop").symlink_to("loop")
    os.mkfifo(tmp_path / "pipe")
    for name, words in [("dangling", "does not exist"), ("loop", "symbolic links"), ("pipe", "not a regular file")]:
        with pytest.raises(onnxlens.LoadError, match=words):
            onnxlens.load(tmp_path / name)


@pytest.mark.parametrize(("source", "words"), [(io.StringIO("text"), "binary mode"), (42, "not int")])
def test_sources_that_give_no_bytes(source, words):
    with pytest.raises(onnxlens.LoadError, match=words):
        onnxlens.load(source)


def test_a_file_cut_off_anywhere_says_where():
    proto = chain(1, 17)
    proto.producer_name = "maker"
    data = proto.SerializeToString()
    after_graph = len(data) - len(field(8, proto.opset_import[0]))  # a whole model, with no opset
    for size in set(range(1, len(data))) - {after_graph}:
        with pytest.raises(DamagedModelError, match=f"cut off at byte {size:,}\\b"):
            onnxlens.load(data[:size])


def test_damage_is_located_in_the_file_and_not_taken_for_an_early_end():
    data = chain().SerializeToString()
    position = data.rindex(b"\x12\x05batch")
    with pytest.raises(DamagedModelError, match=f"damaged near byte {position:,}"):
        onnxlens.load(data[: position + 1] + b"\x7f" + data[position + 2 :])


@pytest.mark.parametrize(
    "text",
    [
        'ir_version: 8 graph { nod: "x" }',
        '{"ir_version": 8, "graph": {',
        '{"graph": 3}',
        '{"graph": {"node": [7]}}',
        "<ir_version: 8> g (float x) => (float y) { y = ",
        "<ir_version: 99999999999999999999999> g () => () {}",
    ],
)
def test_broken_text_names_its_form(text):
    with pytest.raises(DamagedModelError, match="looks like a model in"):
        onnxlens.load(text.encode())


@pytest.mark.parametrize("depth", [30, 34, limits.MAX_GRAPH_DEPTH])
def test_ifs_nested_deeper_than_protobuf_parses(depth, tmp_path):
    data = nested_ifs(depth).SerializeToString()
    model = onnxlens.load(data)
    assert model.to_proto().SerializeToString() == data
    np.testing.assert_array_equal(model.node("deepest").attributes["value"], weight(1))
    model.node("deepest").attributes["value"] = weight(2)
    model.save(tmp_path / "m.onnx", external_data=True)
    np.testing.assert_array_equal(onnxlens.load(tmp_path / "m.onnx").node("deepest").attributes["value"], weight(2))
    del model.node("if0").attributes["then_branch"]
    assert model.undo() and model.undo()
    assert model.to_bytes() == data


def wrapped(numbers, times):
    data = b""
    for number in numbers * times:
        data = field(number, data)
    return data


PAST_THE_DEPTH_LIMIT = {
    "one level": lambda: nested_ifs(limits.MAX_GRAPH_DEPTH + 1).SerializeToString(),
    "graphs": lambda: field(7, wrapped([6, 5, 1], 5000)),
    "types": lambda: field(7, field(11, field(2, wrapped([1, 4], 5000)))),
    "textproto": lambda: b"graph {" + b"node { attribute { g {" * 5000,
    "json": lambda: b'{"graph":' + b"[" * 100_000,
    "onnxtxt": lambda: b"<ir_version: 8> g (" + b"seq(" * 100_000,
}


@pytest.mark.parametrize("kind", PAST_THE_DEPTH_LIMIT)
def test_nesting_past_the_limit_is_refused(kind):
    with pytest.raises(limits.LimitError, match="64 levels"):
        onnxlens.load(PAST_THE_DEPTH_LIMIT[kind]())


def test_too_many_nodes_are_refused_before_they_are_parsed(monkeypatch):
    monkeypatch.setattr(reading, "parse_model", None)
    with pytest.raises(limits.LimitError, match="1,000,000 nodes"):
        onnxlens.load(field(7, b"\x0a\x00" * 5_000_000))


def test_opening_can_be_cancelled():
    progress = Progress()
    progress.cancel()
    with pytest.raises(CancelledError):
        ModelFile(chain(), progress=progress)


def test_files_are_closed_by_close_and_by_the_collector(tmp_path):
    psutil = pytest.importorskip("psutil")

    def is_open():
        return any(each.path == str(path) for each in psutil.Process().open_files())

    path = write(chain(), tmp_path / "m.onnx").resolve()
    gc.collect()
    model = onnxlens.load(path)
    assert is_open() == (disk.MAX_HELD > 0)
    del model
    gc.collect()
    assert not is_open()
    file = ModelFile(path)
    file.close()
    assert not is_open()
    with pytest.raises(onnxlens.LoadError, match="has been closed"):
        file.index.main.initializer("w0").array()
