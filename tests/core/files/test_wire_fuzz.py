"""Our walk over the wire format against protobuf's own parser. ONNXLENS_FUZZ sets the number of examples."""

import os
from unittest import mock

from google.protobuf.message import DecodeError
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import ModelProto

import onnxlens
from onnxlens.core.files import parsing, skeleton
from onnxlens.core.files.model_file import ModelFile
from onnxlens.core.graph import wire
from onnxlens.core.graph.blobs import MemoryBlob, chunks
from onnxlens.core.graph.tensor_fields import ROUTES, TENSOR, tensors_in
from onnxlens.core.graph.tensors import TensorStore

fuzz = settings(max_examples=int(os.environ.get("ONNXLENS_FUZZ", "300")))


def spelled(number, padding):
    """A varint with needless bytes at its end."""
    plain = wire.varint(number)
    return plain[:-1] + bytes([plain[-1] | 0x80]) + b"\x80" * (padding - 1) + b"\0" if padding else plain


def random_message(random, kind, depth=0):
    """Fields in any order and spelling, repeated at will, with unknown ones among them."""

    def delimited(number, data):
        paddings = random.choices([0, 1, 2], [8, 1, 1], k=2)
        return spelled(number << 3 | 2, paddings[0]) + spelled(len(data), paddings[1]) + data

    parts = []
    if kind == TENSOR:
        code, number = random.choice([(1, 9), (1, 4), (11, 10), (7, 7), (10, 5), (13, 11), (8, 6), (1, 7), (0, 9)])
        parts = [b"\x08" + wire.varint(random.choice([1, 2, 4, 8, 16])), bytes([0x10, code])]
        for _ in range(random.choice([1, 1, 1, 2])):
            parts.append(delimited(number, bytes(random.choices(range(128), k=random.choice([0, 8, 16, 32])))))
        parts += random.choices([b"", b"\x70\x01", b"\x70\x00", b"\x25abcd", b"\x48\x01"], [12, 1, 1, 1, 1])
    elif depth < 7:
        for number in random.choices(list(ROUTES[kind]), k=random.choice([1, 1, 2, 3])):
            parts.append(delimited(number, random_message(random, ROUTES[kind][number][1], depth + 1)))
    unknown = [b"\xf8\x07\x80\x01", delimited(99, b"abc"), b"\x99\x06" + bytes(8), b"\x9b\x06\x4a\x01x\x9c\x06"]
    parts += random.sample(unknown, random.choice([0, 0, 1, 2]))
    random.shuffle(parts)
    return b"".join(parts)


@st.composite
def files(draw):
    random = draw(st.randoms(use_true_random=True))
    data = bytearray(random_message(random, "ModelProto"))
    for _ in range(draw(st.sampled_from([0, 0, 1, 1, 3]))):
        at = random.randrange(len(data) + 1)
        data[at : at + random.choice([0, 1, 1, 1, 5, len(data)])] = random.randbytes(random.choice([0, 1, 1, 1]))
    return bytes(data)


def small_thresholds():
    """So that files of a few hundred bytes take the paths of large ones."""
    return mock.patch.multiple(skeleton, LARGE=8, LARGE_VARINTS=16)


def by_protobuf(data):
    try:
        return ModelProto.FromString(data).SerializeToString()
    except DecodeError:
        return None


@fuzz
@given(files())
def test_taking_a_file_apart_and_putting_it_together_agrees_with_protobuf(data):
    store, expected = TensorStore(), by_protobuf(data)
    try:
        with small_thresholds(), mock.patch.object(wire, "_WINDOW", 48):
            taken = skeleton.take_apart(MemoryBlob(data), store)
        proto = parsing.parse_model(taken.data)
    except wire.WireError:
        assert expected is None
        return
    assert b"".join(chunks(taken.original)) == data
    rebuilt = b"".join(chunks(skeleton.put_together(proto.SerializeToString(), store)))
    if expected is not None:  # else the damage is in data that we leave unread
        assert by_protobuf(rebuilt) == expected
        assert store.prefix not in rebuilt


@fuzz
@given(files())
def test_parsing_field_by_field_agrees_with_protobuf(data):
    expected, model = by_protobuf(data), ModelProto()
    try:
        with mock.patch.object(parsing, "_parses", return_value=False):
            parsing._merge_by_field(model, MemoryBlob(data), 0, len(data), 0, -1)
    except wire.WireError:
        assert expected is None
    else:
        assert expected in (None, model.SerializeToString())


@fuzz
@given(files() | st.binary(max_size=40))
def test_any_bytes_open_and_round_trip_or_give_a_load_error(data):
    try:
        with small_thresholds():
            file = ModelFile(data)
    except onnxlens.LoadError:
        return
    assert file.to_bytes() == data
    for tensor in map(file.index.store.tensor, tensors_in(file.index.proto)):
        try:
            assert tensor.array().shape == tensor.shape
        except onnxlens.LoadError as error:
            assert tensor.fault() or "damaged" in str(error)
