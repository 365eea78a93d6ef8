import filecmp

import numpy as np
import onnx
import pytest
from onnx import AttributeProto, ModelProto, TensorProto, helper, numpy_helper

import onnxlens
from onnxlens.core.files.model_file import ModelFile
from onnxlens.core.graph.tensor_fields import tensors_in
from support import named
from support.file_models import chain, field, holding, weight, write

UNKNOWN = b"\xf8\x07\x2a" + field(1000, b"from the future") + b"\xb3\x3f\x08\x01\xb4\x3f"  # a number, bytes, a group


def test_a_corpus_file_is_saved_byte_for_byte_also_after_an_undone_edit(corpus_file, tmp_path):
    original, path = corpus_file.read_bytes(), tmp_path / "copy.onnx"
    model = onnxlens.load(corpus_file)
    model.save(path, force=True)
    assert path.read_bytes() == original
    for data in set(tmp_path.iterdir()) - {path}:
        assert data.read_bytes() == (corpus_file.parent / data.name).read_bytes()

    model.metadata["added by a test"] = "yes"
    edited = ModelProto.FromString(model.to_bytes(force=True))
    assert edited.metadata_props.pop().value == "yes"
    assert edited.SerializeToString() == ModelProto.FromString(original).SerializeToString()
    model.undo()
    assert model.to_bytes(force=True) == original


def test_a_corpus_file_has_the_tensors_that_onnx_reads(corpus_file):
    index = ModelFile(corpus_file).index
    theirs = onnx.load(corpus_file, load_external_data=False)
    for ours, expected in zip(tensors_in(index.proto), tensors_in(theirs), strict=True):
        tensor = index.store.tensor(ours)
        if expected.data_location and not (corpus_file.parent / expected.external_data[0].value).exists():
            assert tensor.fault()[0] == "missing-data"
        else:
            np.testing.assert_array_equal(tensor.array(), numpy_helper.to_array(expected, str(corpus_file.parent)))


@pytest.mark.parametrize("name", named.NAMES)
def test_a_named_model_is_saved_byte_for_byte(name, named_model, tmp_path):
    ModelFile(named_model(name)).save(tmp_path / "copy.onnx")
    assert filecmp.cmp(named_model(name), tmp_path / "copy.onnx", shallow=False)
    (tmp_path / "copy.onnx").unlink()


def odd_spellings():
    proto = chain(1)
    graph, data = proto.graph, weight(0).tobytes()
    described = TensorProto(name="w0", data_type=TensorProto.FLOAT, dims=[32, 32])
    bare = onnx.GraphProto(name="g", node=graph.node, input=graph.input, output=graph.output)
    version, opset = b"\x08\x08", field(8, proto.opset_import[0])
    unpacked = b"".join(b"\x25" + data[k : k + 4] for k in range(0, len(data), 4))
    tensors = {
        "data first": field(9, data) + described.SerializeToString(),
        "packed dims": field(1, b"\x20\x20") + b"\x10\x01" + field(8, b"w0") + field(9, data),
        "padded varints": described.SerializeToString() + b"\xca\x00\x80\xa0\x80\x00" + data,
        "data twice": field(9, bytes(4096)) + described.SerializeToString() + field(9, data),
        "floats in two runs": field(4, data[:2048]) + described.SerializeToString() + field(4, data[2048:]),
        "unpacked floats": described.SerializeToString() + unpacked,
        "unknown fields first": UNKNOWN + field(4, data) + described.SerializeToString(),
    }
    models = {name: version + field(7, bare, field(5, tensor)) + opset for name, tensor in tensors.items()}
    models["fields in reverse"] = opset + field(7, graph) + version
    models["version twice"] = b"\x08\x03" + field(7, graph) + opset + version
    models["graph in two parts"] = version + field(7, bare) + opset + field(7, field(5, graph.initializer[0]))
    return models


@pytest.mark.parametrize("name", odd_spellings())
def test_any_spelling_of_the_wire_format_is_kept_until_an_edit_and_returns_with_undo(name, tmp_path):
    data, path = odd_spellings()[name], tmp_path / "m.onnx"
    expected = ModelProto.FromString(data)
    assert expected.SerializeToString() != data
    path.write_bytes(data)
    model = onnxlens.load(path)
    np.testing.assert_array_equal(model.initializers["w0"], weight(0))
    assert model.to_bytes() == data

    model.node("act").attributes["alpha"] = expected.graph.node[-1].attribute[0].f = 0.5
    model.save(path)
    assert path.read_bytes() == expected.SerializeToString()
    model.undo()
    model.save(path)
    assert path.read_bytes() == data


def test_a_tensor_attribute_given_in_two_parts_is_merged():
    first, second = (field(5, field(4, weight(k).tobytes())) for k in (0, 1))
    described = AttributeProto(name="value", type=AttributeProto.TENSOR, t=TensorProto(data_type=1, dims=[64, 32]))
    node = field(1, helper.make_node("Constant", [], ["c"], "c"), field(5, described, first, second))
    value = onnxlens.load(field(7, node)).node("c").attributes["value"]
    np.testing.assert_array_equal(value, np.concatenate([weight(0), weight(1)]))


def test_an_edit_changes_nothing_else():
    proto = chain()
    proto.ir_version, proto.opset_import[0].version, proto.opset_import[0].domain = 6, 11, "ai.onnx"
    proto.opset_import.add(domain="com.microsoft", version=1)
    proto.doc_string, proto.graph.doc_string, proto.producer_version = "model", "graph", ""
    helper.set_model_props(proto, {"b": "1", "a": "2"})
    tensor = helper.make_tensor("t", TensorProto.DOUBLE, [200], np.arange(200.0))
    sparse = helper.make_sparse_tensor(tensor, numpy_helper.from_array(np.arange(200)), [300])
    kind = helper.make_optional_type_proto(helper.make_sequence_type_proto(helper.make_tensor_type_proto(1, ["n"])))
    values = {"f": 1.5, "i": -1, "s": b"\xff", "t": tensor, "g": chain(1).graph, "sparse": sparse, "tp": kind}
    values |= {f"{name}_list": [value, value] for name, value in values.items()}
    proto.graph.node.append(helper.make_node("Everything", [], [], domain="custom", **values))
    compiled = bytes(range(256)) * 40
    proto.graph.node.append(helper.make_node("EPContext", [], [], domain="com.microsoft", ep_cache_context=compiled))
    proto.graph.value_info.add(name="m", type=helper.make_map_type_proto(TensorProto.INT64, kind))
    proto.training_info.add(algorithm=chain(1).graph).update_binding.add(key="w0", value="y")
    proto.functions.append(helper.make_function("local", "F", [], [], proto.graph.node[-2:], []))
    proto.graph.MergeFromString(field(2, b"not \xff UTF-8"))
    activation = proto.graph.node[3]
    for message in (proto, proto.graph, activation, proto.graph.initializer[0], proto.graph.input[0].type):
        message.MergeFromString(UNKNOWN)
    model = onnxlens.load(proto.SerializeToString())

    model.nodes[3].attributes["alpha"] = activation.attribute[0].f = 0.5
    model.initializers["w0"] = weight(9)
    proto.graph.initializer[0].raw_data = weight(9).tobytes()

    assert model.to_bytes(force=True) == proto.SerializeToString()


@pytest.mark.parametrize("proto", [holding(), holding(numpy_helper.from_array(weight(0), "w")), ModelProto(graph={})])
def test_empty_and_initializer_only_graphs_round_trip(proto, tmp_path):
    onnxlens.load(write(proto, tmp_path / "a.onnx")).save(tmp_path / "b.onnx", force=True)
    assert (tmp_path / "b.onnx").read_bytes() == proto.SerializeToString()
