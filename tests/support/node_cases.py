"""Single nodes with their inputs: onnx's conformance cases, and variations of any case."""

import copy
import functools
import warnings
from dataclasses import dataclass, replace

import numpy as np
import onnx
from onnx import AttributeProto, helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases

import onnxlens
from onnxlens.core.graph.protos import lowest_ir_version
from onnxlens.core.graph.types import ValueType, type_to_proto
from onnxlens.core.operators import choices
from onnxlens.core.operators.facts import value_fact
from onnxlens.core.operators.schema import parameter_at
from onnxlens.core.operators.usage import allowed_types
from onnxlens.core.operators.values import type_of_value
from support.running import one_node

_LARGEST_CASE = 20_000  # elements
_SCALES = (0.0, 1.0, -1.0, 0.7, 0.6, 1 / 3, 0.5, 1.5, 2.0, 2.3)


@dataclass(frozen=True)
class Case:
    op_type: str
    domain: str
    opset: int
    attributes: tuple  # of AttributeProto
    inputs: tuple  # None omits one
    outputs: tuple  # False omits one

    @classmethod
    def of(cls, proto, feeds):
        (node,) = proto.graph.node
        opset = next(each.version for each in proto.opset_import if each.domain == node.domain)
        inputs = tuple(feeds[name] if name else None for name in node.input)
        return cls(node.op_type, node.domain, opset, tuple(node.attribute), inputs, tuple(map(bool, node.output)))

    @property
    def schema(self):
        return onnxlens.operators.find(self.op_type, self.domain, self.opset)

    def attribute(self, name, default=None):
        return next((helper.get_attribute_value(each) for each in self.attributes if each.name == name), default)

    def input(self, position):
        return self.inputs[position] if position < len(self.inputs) else None

    @property
    def small(self):
        """The positions of the inputs whose numbers the checker would read, were they constants."""
        arrays = ((k, x) for k, x in enumerate(self.inputs) if isinstance(x, np.ndarray))
        return {k for k, x in arrays if value_fact(x).items is not None and not self._takes_only_optionals(k)}

    def _takes_only_optionals(self, position):
        parameter = parameter_at(self.schema.inputs, position)
        return parameter and {each.kind for each in allowed_types(self.schema, parameter.type)} == {"optional"}

    def model(self, stored=(), shape_of=lambda position, array: array.shape):
        """A model of the node, and its feeds. The inputs at the `stored` positions are initializers."""
        names = ["" if value is None else f"x{k}" for k, value in enumerate(self.inputs)]
        made = [f"y{k}" if wanted else "" for k, wanted in enumerate(self.outputs)]
        node = onnx.NodeProto(op_type=self.op_type, domain=self.domain, input=names, output=made, name="node")
        node.attribute.extend(self.attributes)
        graph = helper.make_graph([node], "g", [], [onnx.ValueInfoProto(name=name) for name in made if name])
        feeds = {}
        for position, (name, value) in enumerate(zip(names, self.inputs, strict=True)):
            if position in stored:
                graph.initializer.append(numpy_helper.from_array(value, name))
            elif name:
                declared = type_of_value(value)
                if isinstance(value, np.ndarray):
                    declared = replace(declared, shape=shape_of(position, value))
                if self._takes_only_optionals(position):  # a run holds an optional as its bare element
                    declared = ValueType("optional", inner=declared)
                graph.input.append(helper.make_value_info(name, type_to_proto(declared)))
                feeds[name] = value
        imports = [helper.make_opsetid(*entry) for entry in {"": 21, self.domain: self.opset}.items()]
        return helper.make_model(graph, opset_imports=imports, ir_version=max(8, lowest_ir_version(imports))), feeds

    def __str__(self):
        def shown(x):
            if not isinstance(x, np.ndarray):
                return "-" if x is None else f"{type(x).__name__} of {len(x)}"
            return f"{x.dtype}{list(x.shape)}" + (
                f"=[{' '.join(str(each)[:6] for each in x.flat)}]" if 0 < x.size < 9 else ""
            )

        attributes = (
            "graph" if each.HasField("g") else helper.printable_attribute(each)[:70] for each in self.attributes
        )
        inputs = ", ".join(map(shown, self.inputs))
        return f"{self.op_type}-{self.opset} <{', '.join(attributes)}> ({inputs}) -> {len(self.outputs)}"


def ones(*shape):
    return np.ones(shape, np.float32)


def stored(op_type, inputs, opset=22, **options):
    """A model of the node in which small inputs are constants, and its feeds."""
    case = Case.of(*one_node(op_type, inputs, 1 if "domain" in options else opset, **options))
    proto, feeds = case.model(case.small)
    return onnxlens.load(proto), feeds


def errors(model):
    return [each.message for each in model.problems if each.severity == "error"]


def _decoded(value):
    if isinstance(value, list):
        return [_decoded(item) for item in value]
    value = numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)
    return value.astype(object) if value.dtype.kind == "U" else value


@functools.cache
def all_conformance_cases():
    with warnings.catch_warnings(action="ignore"):
        return collect_testcases(None)


@functools.cache
def conformance_cases():
    """By domain and operator: those of one node, with small inputs that a declared type can describe."""
    found = {}
    for each in all_conformance_cases():
        graph, values = each.model.graph, each.data_sets[0][0]
        if (
            len(graph.node) != 1
            or "expanded" in each.name
            or any(x is None or (type(x) is list and not x) for x in values)
        ):
            continue
        feeds = {info.name: _decoded(value) for info, value in zip(graph.input, values, strict=True)}
        is_small = all(x.size <= _LARGEST_CASE for x in feeds.values() if isinstance(x, np.ndarray))
        if is_small and not any(info.type.HasField("optional_type") for info in graph.input):
            case = Case.of(each.model, feeds)
            found.setdefault((case.domain, case.op_type), []).append(case)
    return found


def pick(random, options):
    options = list(options)
    return options[random.integers(len(options))]


def _resized(array, shape):
    return np.resize(array if array.size else np.full(1, "a" if array.dtype == object else 1, array.dtype), shape)


def _near(random, number):
    return int(pick(random, [0, 1, -1, 2, 3, -2, -number, number + 1, number - 1, 2 * number, 7]))


def _tensors(case):
    return [k for k, x in enumerate(case.inputs) if isinstance(x, np.ndarray)]


def _with_input(case, position, value):
    inputs = [*case.inputs[:position], value, *case.inputs[position + 1 :]]
    while inputs and inputs[-1] is None:
        inputs.pop()
    return replace(case, inputs=tuple(inputs))


def _one_size(case, random):
    position = pick(random, _tensors(case))
    shape = list(case.inputs[position].shape)
    axis = pick(random, range(len(shape)))
    shape[axis] = abs(_near(random, shape[axis]))
    return _with_input(case, position, _resized(case.inputs[position], shape))


def _equal_sizes(case, random):
    """Inputs that agreed on a size still do, so the node is likely to run."""
    old = pick(random, sorted({size for k in _tensors(case) for size in case.inputs[k].shape}))
    new = abs(_near(random, old))
    for position in _tensors(case):
        array = case.inputs[position]
        if array.dtype.kind != "i" or array.ndim > 1 or random.random() < 0.3:
            case = _with_input(case, position, _resized(array, [new if n == old else n for n in array.shape]))
    return case


def _rank(case, random):
    position = pick(random, _tensors(case))
    shape = list(case.inputs[position].shape)
    options = [shape[1:], shape[:-1], [1, *shape], [*shape, 1], [2, *shape], []]
    return _with_input(case, position, _resized(case.inputs[position], pick(random, options)))


def _number(case, random):
    position = pick(random, sorted(case.small))
    array = case.inputs[position].copy()
    place = pick(random, range(array.size))
    new = pick(random, _SCALES) if array.dtype.kind == "f" else _near(random, int(array.flat[place]) % 1000)
    array.flat[place] = np.array(new).astype(array.dtype)
    return _with_input(case, position, array)


def _omission(case, random):
    optional = [k for k, each in enumerate(case.schema.inputs[: len(case.inputs)]) if each.option == "optional"]
    return _with_input(case, pick(random, optional), None)


def _output_count(case, random):
    most = len(case.schema.outputs) + 2 * (case.schema.outputs[-1].option == "variadic")
    return replace(case, outputs=(True,) * pick(random, range(1, most + 1)))


def _attribute(case, random):
    spec = pick(random, case.schema.attributes.values())
    others = tuple(each for each in case.attributes if each.name != spec.name)
    old = case.attribute(spec.name, spec.default)
    if len(others) < len(case.attributes) and not spec.required and random.random() < 0.15:
        return replace(case, attributes=others)
    if spec.kind == AttributeProto.INT:
        value = _near(random, old or 0)
    elif spec.kind == AttributeProto.FLOAT:
        value = pick(random, _SCALES)
    elif spec.kind == AttributeProto.STRING:
        value = pick(random, choices.words(case.schema, spec.name))
    elif spec.kind in (AttributeProto.INTS, AttributeProto.FLOATS):
        value = list(old or [1] * pick(random, [1, 2, 2, 4]))
        place = pick(random, range(len(value)))
        item = _near(random, value[place]) if spec.kind == AttributeProto.INTS else pick(random, _SCALES)
        changed = [*value[:place], item, *value[place + 1 :]]
        value = pick(random, [changed] * 4 + [value[1:], [*value, item], []])
    else:
        return case
    return replace(case, attributes=(*others, helper.make_attribute(spec.name, value, attr_type=spec.kind)))


def _version(case, random):
    versions = onnxlens.operators.versions(case.op_type, case.domain)
    oldest = 7 if case.domain == "" else 1  # ONNX Runtime's
    other = replace(case, opset=max(oldest, pick(random, versions).since_version))
    takes = other.schema.attributes
    return other if all(each.name in takes for each in case.attributes) else case


_VARIATIONS = (_one_size, _equal_sizes, _equal_sizes, _rank, _number, _number, _omission, _output_count, _version)


def _without_declared_shapes(attribute):
    """The checker trusts what a body declares where it can tell no more, and a variation would make that untrue."""
    if not attribute.HasField("g"):
        return attribute
    attribute = copy.deepcopy(attribute)
    for info in (*attribute.g.input, *attribute.g.output, *attribute.g.value_info):
        if info.type.HasField("tensor_type"):
            info.type.tensor_type.ClearField("shape")
    return attribute


def varied(case, random):
    """One to three changes of sizes, ranks, small inputs, attributes or the opset. The result may be invalid."""
    changes = pick(random, [1, 1, 2, 3])
    for _ in range(20):
        try:
            other = pick(random, [*_VARIATIONS, _attribute, _attribute, _attribute])(case, random)
        except ValueError:  # the case has nothing of that kind to choose from
            continue
        if other is not case and all(other.inputs[k].size <= 10 * _LARGEST_CASE for k in _tensors(other)):
            case, changes = other, changes - 1
        if not changes:
            break
    return replace(case, attributes=tuple(map(_without_declared_shapes, case.attributes)))
