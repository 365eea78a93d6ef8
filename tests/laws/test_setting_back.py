"""Setting something and setting it back gives the original bytes, which scripts, journals, undo and redo reproduce.

Each kind of change picks a subject and gives a Detour: the edits that lead away, and one that leads back, made only of
what the model showed beforehand.
"""

import contextlib
import difflib
import random
import shutil
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import onnxlens
from onnxlens.assets import EXAMPLE_MODEL
from onnxlens.core.document.model import Model, document_of
from onnxlens.core.document.recovery import Journal, find_recoverable
from onnxlens.core.edit import attributes, declarations, nodes, weights
from onnxlens.core.graph.constants import find_stored
from onnxlens.core.graph.tensor_fields import tensors_in
from onnxlens.core.graph.traversal import all_scopes, is_sorted
from onnxlens.core.graph.types import type_from_proto
from onnxlens.core.operators.attributes import attribute_kind
from support import editing, named
from support.effort import EFFORT, SEED


class Detour(NamedTuple):
    subjects: set  # two detours that share none can be taken together
    away: list[Callable]
    back: Callable


class Picker:
    """Makes the same choices in equal models, and follows the renamings that it makes."""

    def __init__(self, model, seed):
        self.model, self.chance, self.names = model, random.Random(seed), {}
        self.history = document_of(model).history
        graphs = [model.graph, *model.functions]
        for graph in graphs:
            graphs += [inner for node in graph.nodes for inner in node.subgraphs.values()]
        self.graphs = graphs
        self.nodes = [(graph, node) for graph in graphs for node in graph.nodes]

    def pick(self, choices):
        """Raises IndexError if the model has nothing to pick."""
        return self.chance.choice(list(choices))

    def some(self, choices):
        return self.chance.choices(choices, k=self.chance.choice([1, 1, 2, 3]))

    def value(self):
        graph = self.pick(self.graphs[:1] * 3 + self.graphs)
        scope = graph._scope
        kinds = [[*scope.inputs], [*scope.initializers], [*scope.producers], [*scope.outputs], [*scope.value_info]]
        return graph, self.pick(name for name in self.pick(filter(None, kinds)) if scope.defines(name))

    def now(self, graph, name):
        return next((self.names[key] for key in self.names if key[1] == name and _sees(graph, key[0])), name)

    def word(self):
        return f"word_{self.chance.randrange(10**9)}"


def _sees(graph, home):
    scope = graph._scope
    while scope and scope is not home._scope:
        scope = scope.parent
    return scope is not None


def put(mapping, key, value):
    """None stands for an absent item."""
    if value is not None:
        mapping[key] = value
    elif key in mapping:
        del mapping[key]


def in_mapping(picker, subjects, mapping, key, others):
    away = [partial(put, mapping, key, value) for value in picker.some([*others, None])]
    return Detour(subjects, away, partial(put, mapping, key, mapping.get(key)))


def variants(value, chance):
    """Other values of the same kind, of which some suit the node and some do not."""
    if isinstance(value, np.ndarray):
        flat = value.reshape(-1)
        others = [np.roll(flat, 1).reshape(value.shape), flat[:1], value[None], np.concatenate([flat, flat])]
        return [*others, np.ones(value.shape, np.float16), np.array(["text"], object)]
    if isinstance(value, list):
        changed = [[*value[:-1], other] for each in value[-1:] for other in variants(each, chance)]
        return [*changed, value[::-1], value * 2]
    if isinstance(value, onnx.GraphProto):
        other = onnx.GraphProto()
        other.CopyFrom(value)
        del other.node[-1:]
        return [other]
    if isinstance(value, int):
        return [value + 1, value - 1, 0, 1, 2, -1, 7, 99]
    return [0.5, 2.0, -0.0] if isinstance(value, float) else ["SAME_UPPER", "other", ""] * isinstance(value, str)


def attribute(picker):
    _, node = picker.pick(pair for pair in picker.nodes if pair[1].attributes)
    name = picker.pick(node.attributes)
    if attributes.expected_kind(node._node, name) != attribute_kind(node._node.attribute(name)):
        raise IndexError  # it would be refused on the way back
    others = variants(node.attributes[name], picker.chance)
    return in_mapping(picker, {(node, name), *node.subgraphs.values()}, node.attributes, name, others)


def new_attribute(picker):
    _, node = picker.pick(picker.nodes)
    name, value = picker.pick([("axis", 0), ("axis", 1), ("keepdims", 0), ("transB", 1), ("strides", [2, 2])])
    return in_mapping(picker, {(node, name)}, node.attributes, name, [value] * 3)


def declared_type(picker):
    graph, name = picker.value()
    scope = graph._scope
    entry = scope.inputs.get(name) or scope.outputs.get(name) or scope.value_info.get(name)
    old = type_from_proto(entry.type) if hasattr(entry, "type") else picker.history.type_of(scope, name)
    if old.kind != "tensor" or not old.element or (scope.has_initializer(name) and name not in scope.inputs):
        raise IndexError  # set_type cannot say that a type is unknown
    shape = list(old.shape or ())
    shapes = [None, [*shape, 2], *([*shape[:k], dim, *shape[k + 1 :]] for k in (0, 1) for dim in (3, "size", None))]
    changes = [{"dtype": "float16"}, {"dtype": "int64"}, *({"shape": each} for each in shapes)]

    def declare(**change):
        graph.set_type(picker.now(graph, name), **change)

    away = [partial(declare, **change) for change in picker.some(changes)]
    if entry is None:  # declaring what is inferred is no detour
        away.insert(0, partial(declare, dtype="complex128"))
    back = partial(declare, dtype=helper.tensor_dtype_to_np_dtype(old.element), shape=old.shape)
    return Detour({name, *["types"] * (scope is not scope.index.main or name not in scope.inputs)}, away, back)


def stored(picker, constants=False):
    found = (
        (graph, name)
        for graph in picker.graphs
        for name in (*graph.initializers, *(graph._scope.producers if constants else ()))
        if (tensor := find_stored(graph._scope, name)) and not tensor.fault() and 0 < tensor.size < 10**6
    )
    graph, name = picker.pick(found)
    return graph, name, find_stored(graph._scope, name).array(), {name, (graph.value(name).producer or name, "value")}


def initializer(picker):
    graph, name, array, subjects = stored(picker)

    def store(value):
        put(graph.initializers, picker.now(graph, name), value)

    away = [partial(store, value) for value in picker.some([*variants(array, picker.chance), None, None])]
    return Detour(subjects, away, partial(store, array))


def new_initializer(picker):
    graph = picker.pick(graph for graph in picker.graphs if weights.takes_initializers(graph._scope))
    name = picker.word()
    return in_mapping(picker, {name}, graph.initializers, name, [np.ones(3), np.zeros((40, 9), np.float32)])


def constant(picker):
    """As the inspector replaces an initializer or a Constant."""
    graph, name, array, subjects = stored(picker, constants=True)
    producer = graph.value(name).producer

    def store(value):
        weights.set_constant(picker.history, graph._scope, picker.now(graph, name), value)

    away = [partial(store, value) for value in picker.some(variants(array, picker.chance))]
    return Detour(
        subjects | {(producer, key) for key in producer.attributes} if producer else subjects,
        away,
        partial(store, array),
    )


def elements(picker):
    graph, name, array, subjects = stored(picker, constants=True)
    producer = graph.value(name).producer
    if not isinstance(find_stored(graph._scope, name).proto, TensorProto):
        raise IndexError  # a sparse tensor is replaced as a whole
    cells = [tuple(picker.chance.randrange(size) for size in array.shape) for _ in range(2)]
    indices = picker.some([*cells, cells[0][:1], ...])

    def write(index, value):
        graph.set_elements(picker.now(graph, name), index, value)

    def back():
        for index in indices:
            write(index, array[index])

    subjects |= {(producer, key) for key in producer.attributes} if producer else set()
    return Detour(subjects, [partial(write, index, picker.pick([0, 1])) for index in indices], back)


def renaming(picker):
    graph, name = picker.value()
    if sum(each._scope.defines(name) for each in picker.graphs) > 1:
        raise IndexError  # its own name could count as taken

    def rename(new):
        graph.rename(picker.now(graph, name), new)
        picker.names[graph, name] = new

    return Detour({("name", name)}, [partial(rename, picker.word()) for _ in picker.some([0])], partial(rename, name))


def description(picker):
    graph, name = picker.value()

    def describe(doc):
        graph.value(picker.now(graph, name)).doc_string = doc

    back = partial(describe, graph.value(name).doc_string)
    return Detour({name, "types"}, [partial(describe, doc) for doc in picker.some(["", "about it"])], back)


def connection(picker):
    graph, node = picker.pick(picker.nodes)
    position = picker.chance.randrange(len(node.inputs) + 2)

    def connect(name):
        picker.model.connect(node, position, picker.now(graph, name))

    sources = picker.some(
        ["", "nothing", *(picker.pick([*graph._scope.producers, *graph._scope.inputs]) for _ in "abcd")]
    )
    old = "".join(node.inputs[position : position + 1])
    return Detour({(node, "inputs"), "order"}, [partial(connect, name) for name in sources], partial(connect, old))


def node_output(picker):
    _, node = picker.pick(picker.nodes)
    position = picker.chance.randrange(len(node.outputs) + 1)
    old = "".join(node.outputs[position : position + 1])
    name = partial(picker.model.set_node_output, node, position)
    subjects = {(node, "outputs"), old, ("name", old), "outputs"}
    return Detour(subjects, [partial(name, each) for each in picker.some(["", picker.word()])], partial(name, old))


def outputs(picker):
    graph = picker.pick(picker.graphs[:1] * 3 + picker.graphs)
    old, made = [value.name for value in graph.outputs], [picker.pick(graph._scope.producers) for _ in "ab"]

    def give(names):
        graph.set_outputs([picker.now(graph, name) for name in names])

    lists = picker.some([old[::-1], old[1:], [], made[:1], [*old, made[0]], [*made, *old]])
    return Detour({"outputs", *old, *made}, [partial(give, names) for names in lists], partial(give, old))


def inputs(picker):
    graph = picker.model.graph
    old, name = [value.name for value in graph.inputs], picker.word()

    def take(names):
        graph.set_inputs([picker.now(graph, name) for name in names])

    away = [partial(take, old[::-1])] * (len(old) > 1) + [partial(graph.add_input, name, "int64", ["n"])]
    return Detour({"inputs", *graph.initializers}, away[: picker.pick([1, 2])], partial(take, old))


def removed_input(picker):
    graph = picker.model.graph
    names = [value.name for value in graph.inputs]
    name = picker.pick(names)
    old = graph._scope.declared_type(name)
    if old.kind != "tensor" or not old.element or name in graph._scope.outputs:
        raise IndexError
    back = partial(graph.add_input, name, helper.tensor_dtype_to_np_dtype(old.element), old.shape)
    remove = partial(declarations.remove_input, picker.history, graph._scope, name)
    return Detour({"inputs", name, ("name", name), "types", *graph.initializers}, [remove], back)


def new_node(picker):
    graph, source = picker.value()
    op_type, domain = picker.pick([("Relu", ""), ("Shape", ""), ("Gelu", "com.microsoft"), ("Own", "com.example")])
    readers = [each for each in graph.value(source).consumers if source in each.inputs]
    reader, name, added = picker.pick([None, *readers]), picker.word(), []
    position = reader and reader.inputs.index(source)

    def add():
        added.append(graph.add_node(op_type, [picker.now(graph, source)], [name], domain=domain))
        if reader:
            picker.model.connect(reader, position, name)

    subjects = {(reader, "inputs"), "order", ("opset", domain), source}
    return Detour(subjects, [add], lambda: picker.model.remove_node(added[0], bypass=bool(reader)))


def node_on_edge(picker):
    """As the palette inserts one, for all readers and for the graph's output."""
    graph, source = picker.value()
    added, scope = [], graph._scope

    def insert():
        added.append(nodes.insert_on_edge(picker.history, scope, picker.now(graph, source), "Shape"))

    subjects = {source, ("name", source), "order", "outputs", ("opset", "")}
    if "" not in graph.opsets:
        raise IndexError
    return Detour(subjects, [insert], lambda: nodes.remove_node(picker.history, added[0], bypass=True))


def operator(picker):
    """As the window changes it, which drops the attributes that the new one lacks."""
    _, node = picker.pick(pair for pair in picker.nodes if pair[1].domain != "ai.onnx")
    change = partial(nodes.change_operator, picker.history, node._node)
    others = picker.some([("Relu", ""), ("Softmax", ""), ("Gelu", "com.microsoft")])
    subjects = {(node, key) for key in (*node.attributes, "op_type", "domain", "axis", "keepdims", "transB", "strides")}
    subjects |= {*node.subgraphs.values(), *node.outputs, "opsets", "order", ("opset", ""), ("opset", "com.microsoft")}
    if any(problem.node == node for problem in picker.model.problems if problem.severity == "error"):
        raise IndexError  # changing back would drop its wrong attributes, and import its domain
    return Detour(subjects, [partial(change, *other) for other in others], partial(change, node.op_type, node.domain))


def field(picker, holder, name, others):
    away = [partial(setattr, holder, name, value) for value in picker.some(others)]
    return Detour({(holder, name)}, away, partial(setattr, holder, name, getattr(holder, name)))


def node_label(picker):
    return field(picker, picker.pick(picker.nodes)[1], picker.pick(["name", "doc_string"]), ["", picker.word()])


def node_operator(picker):
    name, others = picker.pick([("op_type", ["Shape", "Add", "Nope"]), ("domain", ["", "ai.onnx", "com.example"])])
    _, node = picker.pick(picker.nodes)
    detour = field(picker, node, name, others)
    return detour._replace(
        subjects=detour.subjects | {*node.outputs, *((node, key) for key in node.attributes), "functions"}
    )


def header(picker):
    if picker.chance.random() < 0.3:
        graph = picker.pick(picker.graphs)
        detour = field(
            picker,
            graph,
            picker.pick(["name", "doc_string"]),
            [picker.word()] + [""] * (graph not in picker.model.functions),
        )
        return detour._replace(subjects=detour.subjects | {"functions"})
    name = picker.pick(["producer_name", "producer_version", "domain", "doc_string", "model_version"])
    return field(picker, picker.model, name, [0, 5] if name == "model_version" else ["", picker.word()])


def ir_version(picker):
    return field(picker, picker.model, "ir_version", [4, 9, 10] if picker.model.ir_version > 3 else [3, 1])


def metadata(picker):
    key = picker.pick([*filter(None, picker.model.metadata), picker.word()])
    return in_mapping(picker, {("metadata", key)}, picker.model.metadata, key, ["", "other"])


def opset(picker):
    graph = picker.pick([picker.model.graph, *picker.model.functions])
    domain = picker.pick([*graph.opsets, "com.other"])
    return in_mapping(picker, {("opset", domain)}, graph.opsets, domain, [1, 7, 11, 13, 21])


HARMLESS = [renaming, renaming, node_label, header, metadata]  # these change no type, so they may stay
KINDS = [attribute, attribute, new_attribute, declared_type, declared_type, initializer, new_initializer, constant]
KINDS += [elements, description, connection, node_output, outputs, inputs, new_node, node_on_edge, operator]
KINDS += [removed_input, node_operator, ir_version, opset, *HARMLESS[1:]]


def detours(model, seed, kinds):
    """One for each of the kinds, or None where the model has no subject for it that is still free."""
    picker, taken, found = Picker(model, seed), set(), []
    for kind in kinds:
        found.append(None)
        with contextlib.suppress(IndexError):
            detour = kind(picker)
            replaces_graphs = any(each in picker.graphs for each in detour.subjects)
            if not (taken & detour.subjects or (replaces_graphs and len(kinds) > 1)):
                taken |= detour.subjects
                found[-1] = detour
    return found


def go(edits):
    """An edit that is refused changes nothing, and the way goes on."""
    for edit in edits:
        with contextlib.suppress(onnxlens.EditError):
            edit()


def one_round(path, seed, folder):
    """Gives the number of detours that changed the model."""
    chance = random.Random(seed)
    model, plain = onnxlens.load(path), onnxlens.load(path)
    document, original = document_of(model), editing.data(model)
    journal = Journal(document, folder)

    if chance.random() < 0.3:  # start from a model that has been edited
        kinds = chance.choices(KINDS, k=2)
        for each in (model, plain):
            go(edit for detour in detours(each, f"{seed} before", kinds) if detour for edit in detour.away)
    kinds, staying = (
        chance.choices(KINDS, k=chance.choice([1, 1, 2, 4])),
        chance.choices(HARMLESS, k=chance.choice([0, 0, 2])),
    )
    if any(node.scope.opset(node.domain) is None for node in document.index.nodes.values()):  # the import would stay
        kinds = [kind for kind in kinds if kind not in (new_node, operator)]
    if not all(map(is_sorted, all_scopes(document.index))):  # edits sort what they touch, for good
        kinds = [kind for kind in kinds if kind not in (connection, node_output, new_node, node_on_edge, renaming)]
    has_errors = bool(editing.codes(plain, "error"))  # mended and then broken anew, it keeps the mended types
    kinds = kinds[:1] if has_errors else kinds
    ours, theirs = (detours(each, seed, kinds + staying) for each in (model, plain))
    taken = [detour for detour in ours[: len(kinds)] if detour]
    print(f"seed {seed}:", [kind.__name__ for kind, detour in zip(kinds + staying, ours, strict=True) if detour])

    in_one_step = chance.random() < 0.15
    with model.edit("All at once") if in_one_step else contextlib.nullcontext():
        go(edit for detour in taken for edit in detour.away[: 1 if has_errors else None])
        changed = editing.data(model) != editing.data(plain)
        for detours_that_stay in (ours, theirs):
            go(edit for detour in detours_that_stay[len(kinds) :] if detour for edit in detour.away)
        if not in_one_step and chance.random() < 0.3:
            done = len(document.history.done)
            document.history.go_to(chance.randint(0, done))
            document.history.go_to(done)
        if not in_one_step and chance.random() < 0.2:
            model.save(path.with_name("between.onnx"), force=True)
        for detour in chance.sample(taken, len(taken)) if chance.random() < 0.5 else reversed(taken):
            detour.back()
    result = editing.data(model)
    script = model.script()
    assert result == editing.data(plain), f"{difference(plain, model)}\n{script[script.index('def apply') :][:3000]}"

    assert editing.data(editing.replayed(script, path)) == result
    for written in list(folder.glob("*.journal")):  # a copy is what a crash would leave
        shutil.copy(written, folder / "crashed.journal")
    journal.close()
    for found in find_recoverable(folder):
        recovered = found.restore()
        again = Model(recovered.document)
        if document.file.path == path:
            assert editing.data(again) == editing.data(editing.replayed(again.script(), path)) == result
        else:  # it starts from the saved file, where an edited weight may have gone into a data file
            assert with_data(again) == with_data(model)
        recovered.close()
    done = len(document.history.done)
    document.history.go_to(0)
    assert editing.data(model) == original
    document.history.go_to(done)
    assert editing.data(model) == result
    return len(taken) * changed


def with_data(model):
    proto = model.to_proto()
    for tensor in tensors_in(proto):
        tensor.ClearField("data_location")
    return proto


def difference(*models):
    texts = (str(onnx.ModelProto.FromString(editing.data(model))).splitlines() for model in models)
    return "\n".join(line[:120] for line in list(difflib.unified_diff(*texts, n=8, lineterm=""))[:70])


def assert_law(path, rounds, folder):
    """The model is copied, with its data, so that it can be saved beside itself."""
    for file in {path, *(file.path for file in document_of(onnxlens.load(path)).file._data.files.values())}:
        shutil.copy(file, folder)
    seeds = range(SEED * 10**6, SEED * 10**6 + rounds * EFFORT)
    return sum(one_round(folder / path.name, f"{path.stem} {seed}", folder) for seed in seeds)


def quirky():
    """Spells everything in a way that onnxlens would not."""
    proto = editing.proto(
        """g (float[batch,past,4] p, float[4] w, float[batch,seq,4] x, float[batch,total] mask, bool c)
          => (float[batch,total,4] y, float[rows,4] z, float[1,2] pooled)
          <float[4] w = {1, 2, 3, 4}, int64[2] flat = {-1, 4}, float[batch,total,4] y, float[batch,total,4] s,
           float[7,7] stale, float[batch,total,4] own> {
          [join] y = Concat<axis = 1>(p, x)
          [twin] s = Mul(y, w)
          [twin] limited = Clip(s, "", "")
          stale = Reshape(limited, flat)
          own = com.example.Own<level = 3, sizes: ints = []>(s)
          call = local.Scale<gain = 2.0>(own)
          [choose] picked = If(c) <
            then_branch = yes () => (float[batch,total,4] u) { u = Softmax<axis = 1>(call) },
            else_branch = no () => (float[batch,total,4] v) { k = Constant<value_floats = [1.0]>() v = Add(s, k) }>
          shape = Constant<value = int64[2] named {-1, 4}>()
          z = Reshape(picked, shape)
          product = MatMul(z, typed)
          sums = ReduceSum<keepdims = 1, noop_with_empty_axes = 0>(product)
          pooled = Add(sums, sparse)
          labels = Gather(words, shape) }
        <domain: "local", opset_import: ["": 18]>
        Scale <gain> (i) => (o) { g = Constant<value_float: float = @gain>()  o = Mul(i, g) }""",
        imports=', "local": 1, "com.example": 1',
    )
    graph, floats = proto.graph, np.arange(1200, dtype=np.float32)
    graph.initializer.append(helper.make_tensor("typed", TensorProto.FLOAT, [4, 300], floats))
    graph.initializer.append(helper.make_tensor("words", TensorProto.STRING, [5], [b"a", b"b", b"c", b"d", b"e"]))
    graph.initializer.append(numpy_helper.from_array(floats, "outside"))
    graph.initializer.append(helper.make_tensor("half", TensorProto.FLOAT16, [2], [1, 2]))
    graph.initializer[0].doc_string, graph.initializer[1].doc_string = "a default", ""
    values, places = numpy_helper.from_array(floats[1:2], "sparse"), numpy_helper.from_array(np.array([1]))
    graph.sparse_initializer.append(helper.make_sparse_tensor(values, places, [1, 2]))
    graph.input[0].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    graph.output[1].type.tensor_type.shape.dim[0].dim_value = -1
    graph.output[2].type.tensor_type.ClearField("shape")
    graph.output.add(name="labels")
    graph.output[0].doc_string, graph.node[0].doc_string, graph.node[1].domain = "joined", "", "ai.onnx"
    graph.node[0].attribute[0].doc_string = "along time"
    proto.producer_name, proto.model_version = "", 0
    proto.opset_import[0].ClearField("domain")
    for key, value in (("first", None), ("second", "2"), ("third", "")):
        proto.metadata_props.add(key=key, value=value)
    return proto


def early():
    """Every weight is an input too, and the input that is fed stands between them."""
    text = """g (float[2,2] w, float[1,2] x, float[2] b, float[1,2] more) => (float[1,2] y)
      <float[2,2] w = {1, 2, 3, 4}, float[2] b = {1, 2}> {
      a = Gemm<transB = 1, alpha = 0.5>(x, w, b) y = Add(a, more) }"""
    return editing.proto(text, opset=8, ir=3)


def broken():
    text = """g (float[N,4] x) => (float[rows,8] y, float[N] lost) <float[N,8] a> {
      a = Concat<axis = 5>(x, x)  t = Transpose<perm = [0, 1]>(a)  y = Softmax<axis = 1>(t) }"""
    return editing.proto(text)


@pytest.mark.parametrize(("make", "rounds"), [(quirky, 100), (early, 30), (broken, 30)])
def test_in_a_small_model(make, rounds, tmp_path):
    (folder := tmp_path / "source").mkdir()
    onnx.save(make(), folder / f"{make.__name__}.onnx", save_as_external_data=True, location="weights.bin")
    assert assert_law(folder / f"{make.__name__}.onnx", rounds, tmp_path) > rounds / 2


@pytest.mark.parametrize(("name", "rounds"), [("example", 15), ("decoder-2", 4), ("decoder-12-dynamo", 1)])
def test_in_an_exported_model(name, rounds, tmp_path):
    assert_law(EXAMPLE_MODEL if name == "example" else named.model_path(name, None), rounds, tmp_path)


def test_in_the_corpus(corpus_file, tmp_path):
    assert_law(corpus_file, 1, tmp_path)


JOIN = """g (float[batch,past,4] p, float[batch,seq,4] x) => (float[batch,total,4] y) <float[batch,total,4] joined> {
  [join] joined = Concat<axis = 1>(p, x)  y = Relu(joined) }"""
LASTING = {
    "an element type": lambda model: [model.set_type(name, "float16") for name in "px"],
    "a dimension's name": lambda model: [model.set_type(n, shape=["rows", *model.value(n).shape[1:]]) for n in "px"],
    "an output's name": lambda model: model.rename("y", "result"),
    "a new output": lambda model: model.set_outputs(["y", "p"]),
}


@pytest.mark.parametrize("axis", [0, 2, 7, None])
@pytest.mark.parametrize("edit", LASTING.values(), ids=LASTING)
def test_an_edit_in_between_has_the_effect_that_it_has_alone(edit, axis):
    model, plain = editing.model(JOIN), editing.model(JOIN)
    put(model.node("join").attributes, "axis", axis)
    edit(model), edit(plain)
    model.node("join").attributes["axis"] = 1
    assert model.to_bytes() == plain.to_bytes(), difference(plain, model)


def test_an_edit_that_was_undone_is_forgotten_as_a_script_would():
    model = editing.model("g (float[2] x) => (float[2] y) { [n] y = Selu<alpha = 1.0, gamma = 2.0>(x) }")
    before = model.to_bytes()
    model.node("n").attributes["alpha"] = 3.0
    model.undo()
    with contextlib.suppress(ZeroDivisionError), model.edit("Fails"):
        del model.node("n").attributes["alpha"]
        raise ZeroDivisionError
    assert document_of(model).history.log.now == 0 and model.to_bytes() == before


def test_a_program_may_still_remove_the_import_that_went_with_its_node():
    model = editing.model(JOIN)
    before = model.to_bytes()
    first, second = (model.add_node("Gelu", ["x"], [name], domain="com.microsoft") for name in "ab")
    model.remove_node(first)
    assert "com.microsoft" in model.opsets
    model.remove_node(second)
    assert model.to_bytes() == before
    del model.opsets["com.microsoft"]
    with pytest.raises(KeyError):
        del model.opsets["com.other"]


def test_an_edit_from_before_a_crash_can_be_set_back(tmp_path):
    onnx.save(editing.proto(JOIN), tmp_path / "model.onnx")
    model = onnxlens.load(tmp_path / "model.onnx")
    before, journal = model.to_bytes(), Journal(document_of(model), tmp_path)
    model.node("join").attributes["axis"] = 2
    shutil.copy(next(tmp_path.glob("*.journal")), tmp_path / "crashed.journal")
    journal.close()
    recovered = find_recoverable(tmp_path)[0].restore()
    Model(recovered.document).node("join").attributes["axis"] = 1
    assert Model(recovered.document).to_bytes() == before
    recovered.close()
