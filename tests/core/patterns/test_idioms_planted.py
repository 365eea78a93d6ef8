"""Exported idioms and near misses of them, planted in random graphs. ONNX Runtime says what each computes."""

import random

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import onnxlens
from support import idioms, running
from support.effort import EFFORT, SEED

OTHER_OPERATOR = {
    "Add": "Sub",
    "Sub": "Add",
    "Mul": "Add",
    "Div": "Mul",
    "Max": "Min",
    "Neg": "Abs",
    "Erf": "Tanh",
    "Tanh": "Erf",
    "Sigmoid": "Tanh",
    "Softplus": "Relu",
    "Sqrt": "Exp",
    "Reciprocal": "Abs",
    "Softmax": "LogSoftmax",
    "ReduceMean": "ReduceMax",
    "ReduceL2": "ReduceL1",
    "GlobalAveragePool": "GlobalMaxPool",
}


def draw(rng, export, kind):
    """A copy of a case, with every open size made the same number, so that a wrong axis often still runs."""
    output = rng.choice([name for name in idioms.cases(export) if idioms.idiom_named(name) == kind])
    case = onnx.ModelProto()
    case.CopyFrom(idioms.cases(export)[output])
    for size in (size for value in case.graph.input for size in value.type.tensor_type.shape.dim):
        size.dim_value = size.dim_value or 4
    case.graph.output[0].type.tensor_type.ClearField("shape")
    return case


def feeds(rng, graph):
    numbers = np.random.default_rng(rng.randrange(2**32))
    shapes = {each.name: [size.dim_value for size in each.type.tensor_type.shape.dim] for each in graph.input}
    return {name: numbers.normal(0, 2, shape).astype(np.float32) for name, shape in shapes.items()}


def disguise(rng, graph):
    """Changes all that does not matter: the order of operands, where constants are, and nodes that do nothing."""
    nodes = [helper.make_node("Constant", [], [each.name], value=each) for each in graph.initializer[::2]]
    weights = list(graph.initializer[1::2])
    for node in graph.node:
        if node.op_type == "Constant" and node.attribute[0].HasField("t") and rng.random() < 0.5:
            weights.append(numpy_helper.from_array(numpy_helper.to_array(node.attribute[0].t), node.output[0]))
            continue
        if node.op_type in ("Add", "Mul", "Max") and rng.random() < 0.5:
            node.input.reverse()
        if node.input and rng.random() < 0.15:
            nodes.append(helper.make_node("Identity", node.input[:1], [f"{node.output[0]}.passed"]))
            node.input[0] = nodes[-1].output[0]
        nodes.append(node)
    return helper.make_graph(nodes, "g", graph.input, graph.output, weights)


def surround(rng, graph):
    """Puts other operators before and after it, and a reader on one of the values inside."""
    nodes, inner = (
        list(graph.node),
        [node.output[0] for node in graph.node if node.op_type in ("Mul", "MatMul", "Sqrt")],
    )
    for value in graph.input:
        nodes.insert(0, helper.make_node(rng.choice(["Sin", "Softsign", "Elu"]), [f"{value.name}.raw"], [value.name]))
        value.name += ".raw"
    outputs = []
    for name in dict.fromkeys([graph.output[0].name, *rng.sample(inner, min(len(inner), 1))]):
        nodes.append(helper.make_node(rng.choice(["Neg", "Abs"]), [name], [f"{name}.read"]))
        outputs.append(onnx.ValueInfoProto(name=f"{name}.read"))
    return helper.make_graph(nodes, "g", graph.input, outputs, graph.initializer)


def shuffled(rng, nodes):
    """In a random order that runs."""
    pending, placed = list(nodes), []
    while pending:
        unmade = {name for node in pending for name in node.output}
        placed.append(pending.pop(rng.choice([k for k, node in enumerate(pending) if unmade.isdisjoint(node.input)])))
        placed[-1].name = ""
    return placed


def in_a_branch(graph):
    """The same computation inside an If, which reads the inputs and weights from outside."""
    branch = helper.make_graph(graph.node, "branch", [], graph.output)
    results = [f"{each.name}.chosen" for each in graph.output]
    nodes = [helper.make_node("If", ["always"], results, then_branch=branch, else_branch=branch)]
    weights = [*graph.initializer, numpy_helper.from_array(np.array(True), "always")]
    return helper.make_graph(nodes, "g", graph.input, [onnx.ValueInfoProto(name=each) for each in results], weights)


def spelling_out_keeps(proto, inputs, expected):
    model = onnxlens.load(proto)
    if idioms.try_replacing(model, idioms.ANY_IDIOM, "spell_out()"):
        actual = running.session(model.to_proto()).run(None, inputs)
        running.assert_close(actual, expected, 1e-4, onnx.printer.to_text(proto))


@pytest.mark.parametrize("seed", range(SEED, SEED + 8 * EFFORT))
def test_planted_idioms_are_found_however_they_are_stored(seed):
    rng = random.Random(seed)
    export, kinds = rng.choice(list(idioms.EXPORTS)), rng.sample(list(idioms.PATTERNS), 4)
    whole, planted = onnx.GraphProto(), {}
    for position, kind in enumerate(kinds):
        proto = onnx.compose.add_prefix(draw(rng, export, kind), f"{position}/")
        planted[proto.graph.output[0].name] = kind
        whole.MergeFrom(surround(rng, disguise(rng, proto.graph)))
    whole = helper.make_graph(shuffled(rng, whole.node), "g", whole.input, whole.output, whole.initializer)
    proto.graph.CopyFrom(in_a_branch(whole) if seed % 3 == 0 else whole)
    found = idioms.found_in(onnxlens.load(proto))
    for value, kind in planted.items():
        ends = [name for name, match, _ in found if match.operands.same(match.scope, match.results[0], value)]
        assert set(ends) == {kind}, value
    inputs = feeds(rng, proto.graph)
    spelling_out_keeps(proto, inputs, running.session(proto).run(None, inputs))


def spoil(rng, graph):
    """One small change: to a number, an attribute, an operator, or what a node reads."""
    node = rng.choice(graph.node)
    tensors = [*graph.initializer, *(each.attribute[0].t for each in graph.node if each.op_type == "Constant")]
    match rng.choice(["number", "number", "attribute", "operator", "order", "source"]):
        case "number" if small := [each for each in tensors if each.data_type and 0 < np.prod(each.dims) <= 5]:
            tensor = rng.choice(small)
            array = numpy_helper.to_array(tensor).copy()
            place = rng.randrange(array.size)
            value = array.flat[place].item()
            array.flat[place] = value * 0.9 + 0.2 if array.dtype.kind == "f" else value + (-1 if value > 0 else 1)
            tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))
        case "attribute" if node.attribute:
            attribute = rng.choice(node.attribute)
            if attribute.ints:
                attribute.ints[:] = (
                    [*attribute.ints[1:], attribute.ints[0]] if attribute.ints[1:] else [attribute.ints[0] - 1]
                )
            elif attribute.HasField("f"):
                attribute.f += 0.1
            elif attribute.HasField("i"):
                attribute.i = abs(attribute.i - 1)
        case "operator":
            node.op_type = OTHER_OPERATOR.get(node.op_type, node.op_type)
        case "order":
            node.input.reverse()
        case "source" if node.input:
            earlier = [name for each in list(graph.node)[: list(graph.node).index(node)] for name in each.output]
            node.input[rng.randrange(len(node.input))] = rng.choice([*earlier, *(each.name for each in graph.input)])


def outputs_or_none(proto, inputs):
    try:
        onnx.shape_inference.infer_shapes(proto, strict_mode=True)
        (found,) = running.session(proto).run(None, inputs)
    except Exception:
        return None
    return [found] if found.size and np.isfinite(found).all() else None


@pytest.mark.parametrize("kind", idioms.PATTERNS)
def test_a_near_miss_is_no_match_unless_it_is_the_idiom_with_other_arguments(kind):
    """If it were taken for the idiom, then the idiom's definition in its place would compute something else."""
    rng, missed = random.Random(f"{kind} {SEED}"), 0
    for _ in range(200 * EFFORT):
        proto = draw(rng, rng.choice(list(idioms.EXPORTS)), kind)
        inputs, before = feeds(rng, proto.graph), proto.SerializeToString()
        spoil(rng, proto.graph)
        if proto.SerializeToString() == before or (expected := outputs_or_none(proto, inputs)) is None:
            continue
        if any(name == kind for name, _ in idioms.ending_in(onnxlens.load(proto), proto.graph.output[0].name)):
            spelling_out_keeps(proto, inputs, expected)
        elif (missed := missed + 1) == 6 * EFFORT:
            return
    assert missed
