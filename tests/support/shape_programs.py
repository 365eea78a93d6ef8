"""Random models that compute with their own shapes, as exporters' models do."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from support.node_cases import pick

INPUTS = {"a": ("N", 2), "b": ("M", 2), "c": ("N", "M")}


def feeds(sizes):
    shapes = {name: [sizes.get(dim, dim) for dim in shape] for name, shape in INPUTS.items()}
    return {name: np.arange(np.prod(shape), dtype=np.float32).reshape(shape) + 1 for name, shape in shapes.items()}


class _Program:
    """Every tensor is a matrix, and every number a list of one integer."""

    def __init__(self, random):
        self.random, self.nodes, self.constants = random, [], []
        self.tensors, self.numbers = list(INPUTS), []

    def node(self, op_type, *inputs, **attributes):
        self.nodes.append(helper.make_node(op_type, inputs, [f"v{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def constant(self, *values):
        self.constants.append(numpy_helper.from_array(np.int64(values), f"k{len(self.constants)}"))
        return self.constants[-1].name

    def tensor(self):
        return pick(self.random, self.tensors + self.tensors[-1:] * 2)

    def size_of(self, tensor, axis):
        return self.node("Gather", self.node("Shape", tensor), self.constant(axis))

    def number(self, *usual):
        if self.random.random() < 0.35:
            return self.constant(pick(self.random, usual or (-2, -1, 0, 1, 2, 3, 4)))
        if self.numbers and self.random.random() < 0.7:
            return pick(self.random, self.numbers[-3:])
        return self.size_of(self.tensor(), pick(self.random, (0, 1)))

    def add_number(self):
        op = pick(self.random, ["Add", "Sub", "Sub", "Mul", "Div", "Mod", "Min", "Max", "Neg", "Abs", "Where"])
        if op == "Where":
            test = self.node(pick(self.random, ["Less", "Equal", "GreaterOrEqual"]), self.number(), self.number())
            self.numbers.append(self.node(op, test, self.number(), self.number()))
        else:
            self.numbers.append(self.node(op, *(self.number() for _ in range(1 if op in ("Neg", "Abs") else 2))))

    def add_tensor(self):
        x, axis = self.tensor(), pick(self.random, (0, 1))

        def pair(*usual):
            return self.node("Concat", self.number(*usual), self.number(*usual), axis=0)

        step, far = self.constant(pick(self.random, (1, 1, 1, 2, -1, -2))), (-(2**63), -2, -1, 0, 1, 2**62)
        makers = [
            lambda: self.node("Slice", x, self.number(*far), self.number(*far), self.constant(axis), step),
            lambda: self.node("Reshape", x, pair(-1, -1, 0, 1, 2), allowzero=int(self.random.random() < 0.2)),
            lambda: self.node("Reshape", x, self.node("Shape", self.tensor())),
            lambda: self.node("Expand", x, pair(1)),
            lambda: self.node("Tile", x, pair(0, 1, 2)),
            lambda: self.node("Pad", x, self.node("Concat", pair(0, 1, -1), self.constant(0, 0), axis=0)),
            lambda: self.node("ConstantOfShape", pair(0, 1, 2)),
            lambda: self.node("Add", x, self.tensor()),
            lambda: self.node("Concat", x, self.tensor(), axis=axis),
            lambda: self.node("MatMul", x, self.node("Transpose", self.tensor())),
            lambda: self.node("ReduceSum", x, self.constant(axis)),
        ]
        self.tensors.append(pick(self.random, makers)())


def shape_program(random):
    program = _Program(random)
    for _ in range(pick(random, (1, 2, 3))):
        for _ in range(pick(random, (0, 1, 2, 3))):
            program.add_number()
        program.add_tensor()
    last = program.tensors[-1]
    outputs = [helper.make_tensor_value_info(last, TensorProto.FLOAT, [None, None])]
    outputs.append(helper.make_tensor_value_info(program.node("Shape", last), TensorProto.INT64, [2]))
    inputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in INPUTS.items()]
    graph = helper.make_graph(program.nodes, "g", inputs, outputs, program.constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
