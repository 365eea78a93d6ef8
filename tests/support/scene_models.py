"""Small models with the features that a picture can get wrong."""

import onnx
from onnx import TensorProto, helper

HOSTILE = ['<b>bold</b> & <img src="x">', 'quote " and \\ and \\N', "line\nbreak\x1b[31m", "模型の名前", "x" * 10_000]


def parsed(graph, functions="", opset=18):
    return onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": {opset}, "local": 1]>\n{graph}\n{functions}')


def of_nodes(nodes, inputs=("x",), outputs=("y",), initializers=()):
    def info(name):
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, [2])

    graph = helper.make_graph(nodes, "g", list(map(info, inputs)), list(map(info, outputs)), list(initializers))
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)


def chain(names, op_type="Relu"):
    values = ["x", *(f"v{k}" for k in range(len(names) - 1)), "y"]
    return of_nodes([helper.make_node(op_type, [values[k]], [values[k + 1]], name) for k, name in enumerate(names)])


def hostile():
    values = ["x", *HOSTILE]
    nodes = [helper.make_node("Relu", [values[k]], [name], name, doc_string=name) for k, name in enumerate(HOSTILE)]
    model = of_nodes(nodes, outputs=HOSTILE)
    model.doc_string = model.producer_name = HOSTILE[0] + HOSTILE[2]
    helper.set_model_props(model, {name: name for name in HOSTILE})
    return model


def branching():
    return parsed(
        """g (float[2] x, bool c) => (float[2] y) <float[2] w = {1, 2}> {
          [relu] a = Relu(x)
          [call] b = local.Twice(a)
          [choice] y = If(c) <
            then_branch = t () => (float[2] p) { [add] p = Add(b, w) },
            else_branch = e () => (float[2] q) { [neg] q = Neg(a) }>
        }""",
        '<domain: "local", opset_import: ["": 18]> Twice (i) => (o) { [double] o = Add(i, i) }',
    )


def similar_values():
    return parsed(
        """g (int8[2] signed, uint8[2] unsigned, float16[2] half, bfloat16[2] brain, float[1, 2, 4] x) => () {
            [two] a = Conv<group = 2, pads = [1, 1]>(x, x)
            [many] b = Conv<group = 24, pads = [1, 10]>(x, x)
        }"""
    )


WHOLE_VALUE_QUERIES = [
    ("attr:group=2", ["two"]),
    ("attr:group=", ["two", "many"]),
    ("attr:pads=[1,1]", ["two"]),
    ("attr:pads=[1,1", ["two", "many"]),
    ("type:int8", ["signed"]),
    ("type:int", ["signed"]),
    ("type:float16", ["half"]),
]
