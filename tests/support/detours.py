"""Ways to change a model and to change it back.

Each kind of change picks a subject and gives a Detour: the edits that lead away, and one that leads back, made only of
what the model showed beforehand.
"""

import contextlib
import difflib
import random
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, helper

from onnxlens.core.document.model import document_of
from onnxlens.core.edit import attributes, declarations, nodes, weights
from onnxlens.core.graph.constants import find_stored
from onnxlens.core.graph.types import type_from_proto
from onnxlens.core.operators.attributes import attribute_kind
from support import editing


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


def difference(*models):
    texts = (str(onnx.ModelProto.FromString(editing.data(model))).splitlines() for model in models)
    return "\n".join(line[:120] for line in list(difflib.unified_diff(*texts, n=8, lineterm=""))[:70])
