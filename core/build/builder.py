"""A short, typed way to write a model."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, Literal

from numpy.typing import ArrayLike, DTypeLike
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, ValueInfoProto, helper

from onnxlens.core.build.inferring import as_stored, element_for, infer_nested, infer_plain
from onnxlens.core.build.wires import BuildError, Operand, Subgraph, Wire
from onnxlens.core.check.declared import shapes_differ
from onnxlens.core.document.model import Model
from onnxlens.core.edit.declarations import require_element
from onnxlens.core.edit.guards import require_integer, require_text
from onnxlens.core.graph.elements import ELEMENTS
from onnxlens.core.graph.names import Names
from onnxlens.core.graph.protos import copy_of, lowest_ir_version, rename_in
from onnxlens.core.graph.tensors import TensorStore
from onnxlens.core.graph.text import canonical_domain
from onnxlens.core.graph.types import ValueType, type_to_proto, types_differ
from onnxlens.core.operators.attributes import make_attribute
from onnxlens.core.operators.facts import Fact, completed, constant_fact
from onnxlens.core.operators.schema import Schema
from onnxlens.core.operators.schemas import STANDARD_DOMAINS, absence, newest_opset, schemas
from onnxlens.core.operators.text import to_shape
from onnxlens.core.operators.usage import without_shape
from onnxlens.core.transform.copying import model_from
from onnxlens.core.transform.dimensions import with_dims
from onnxlens.core.wording import quoted

Dims = Sequence[int | str | None]
_PRECISIONS = {
    "fp32": TensorProto.FLOAT,
    "fp16": TensorProto.FLOAT16,
    "bf16": TensorProto.BFLOAT16,
    "fp64": TensorProto.DOUBLE,
}
_USUAL_IMPORTS = {"ai.onnx.ml": 3}


class GraphBuilder:
    """Write a model one operator at a time: `g.Relu(x)` or `g.op("Relu", x)`. Each line is checked as it runs.

    `precision` is the type of inputs and float arrays that are given none. `imports` gives the versions of other
    domains. The IR version defaults to the lowest that the opsets need.
    """

    def __init__(
        self,
        name: str = "graph",
        *,
        opset: int = 21,
        precision: Literal["fp32", "fp16", "bf16", "fp64"] = "fp32",
        producer: str = "onnxlens",
        producer_version: str = "",
        model_version: int = 0,
        domain: str = "",
        doc: str = "",
        metadata: Mapping[str, str] | None = None,
        imports: Mapping[str, int] | None = None,
        ir_version: int | None = None,
    ) -> None:
        if precision not in _PRECISIONS:
            raise BuildError(f"The precision is one of {', '.join(_PRECISIONS)}, not {quoted(str(precision))}.")
        self._floats = ELEMENTS[_PRECISIONS[precision]]
        self._opsets = {"": require_integer(opset, "The opset", 1, newest_opset("") or 1)}
        for other, version in (imports or {}).items():
            self._opsets[canonical_domain(require_text(other, "A domain"))] = require_integer(version, "An opset", 1)
        texts = {"producer_name": producer, "producer_version": producer_version, "domain": domain, "doc_string": doc}
        self._header = ModelProto()
        for field, value in texts.items():
            if require_text(value, f"The {field.replace('_', ' ')}"):
                setattr(self._header, field, value)
        if require_integer(model_version, "The model version"):
            self._header.model_version = model_version
        for key, value in (metadata or {}).items():
            self._header.metadata_props.add(key=require_text(key, "A key"), value=require_text(value, "A value"))
        if ir_version is not None:
            self._header.ir_version = require_integer(ir_version, "The IR version", 3)
        self._main = self._current = Subgraph(GraphProto(name=require_text(name, "A graph's name", False)))
        self._store, self._values, self._nodes = TensorStore(), Names(), Names()
        self._renamed: dict[str, str] = {}  # the outputs' own names
        self._has_operator = False

    def input(self, name: str, shape: Dims | None, dtype: DTypeLike | None = None, *, doc: str = "") -> Wire:
        """A graph input. Each dimension is a number, a name, or None for one that is open."""
        if shape is None and self._current is self._main:
            raise BuildError(f"{quoted(str(name))} needs a shape: ONNX asks for the rank of each input.")
        element = self._floats if dtype is None else require_element(dtype)
        declared = ValueType("tensor", element.code, None if shape is None else to_shape(shape))
        self._current._proto.input.append(_entry(self._new_name(name), declared, doc))
        self._values.taken.add(name)
        return Wire(name, Fact(declared), self._current, self)

    def initializer(self, name: str, array: ArrayLike, dtype: DTypeLike | None = None, *, doc: str = "") -> Wire:
        """A stored tensor, with a copy of the array. Arrays that are passed to an operator become one too."""
        stored = as_stored(array, None if dtype is None else require_element(dtype), self._floats)
        tensor = self._store.encode(self._new_name(name), stored)
        if require_text(doc, "A description"):
            tensor.doc_string = doc
        self._main._proto.initializer.append(tensor)
        self._values.taken.add(name)
        return Wire(name, constant_fact(self._store.tensor(tensor)), self._main, self)

    def op(
        self, op_type: str, /, *inputs: Operand, name: str = "", domain: str = "", doc: str = "", **attributes: Any
    ) -> Wire:
        """Add an operator with one output. Inputs are wires, arrays, numbers, or None for one that is left out."""
        return self.ops(op_type, *inputs, outputs=1, name=name, domain=domain, doc=doc, **attributes)[0]

    def ops(
        self,
        op_type: str,
        /,
        *inputs: Operand,
        outputs: int | Sequence[str],
        name: str = "",
        domain: str = "",
        doc: str = "",
        **attributes: Any,
    ) -> tuple[Wire, ...]:
        """Add an operator with this many outputs, or with outputs of these names."""
        domain = canonical_domain(require_text(domain, "A domain"))
        opset = self._opsets.get(domain, _USUAL_IMPORTS.get(domain, 1))
        schema = _schema(require_text(op_type, "An operator's name", False), domain, opset)
        if require_text(name, "A node's name") in self._nodes.taken:
            raise BuildError(f"There is a node named {quoted(name)} already.")
        given = None if isinstance(outputs, int) else [self._new_name(each) for each in _listed(outputs)]
        total = require_integer(outputs if given is None else len(set(given)), "The number of outputs", 1)
        if given and total < len(given):
            raise BuildError("Two of the outputs have the same name.")
        node = NodeProto(op_type=op_type, name=name or self._nodes.fresh(op_type))
        node.output.extend(given or [self._values.fresh(f"{node.name}_output") for _ in range(total)])
        for field, value in (("domain", domain), ("doc_string", require_text(doc, "A description"))):
            if value:
                setattr(node, field, value)
        wires, tensors = self._operands(node, schema, inputs)
        bodies = self._set_attributes(node, schema, attributes)
        reads = {wire.name: wire for wire in (*filter(None, wires), *(w for b in bodies for w in b._captures.values()))}
        for wire in reads.values():
            self._require_visible(wire)
        if bodies:
            header = self._model_header({domain: opset})
            facts = infer_nested(node, {key: wire._fact for key, wire in reads.items()}, header, self._store)
        else:
            facts = infer_plain(node, schema, [wire._fact if wire else None for wire in wires], self._store)
        self._add(node, reads)
        self._main._proto.initializer.extend(tensors)
        self._opsets[domain], self._has_operator = opset, True
        return tuple(Wire(key, fact, self._current, self, True) for key, fact in zip(node.output, facts, strict=True))

    def __getattr__(self, op_type: str) -> Callable[..., Wire]:
        if not op_type[:1].isupper():
            raise AttributeError(f"GraphBuilder has no attribute {op_type!r}")
        return partial(self.op, op_type)

    @contextmanager
    def subgraph(self, name: str = "body") -> Iterator[Subgraph]:
        """Inside the block, inputs, operators and outputs go into a new graph, which may read what is around it."""
        graph = self._current = Subgraph(GraphProto(name=require_text(name, "A graph's name", False)), self._current)
        try:
            yield graph
        finally:
            graph._is_open, self._current = False, graph._outer or self._main
        if not graph._proto.output:
            raise BuildError(f"The subgraph {quoted(name)} has no outputs.")

    def output(
        self, wire: Wire, name: str = "", *, dtype: DTypeLike | None = None, shape: Dims | None = None, doc: str = ""
    ) -> None:
        """Make a value an output of the graph. `dtype` and `shape` are needed only where they cannot be inferred."""
        graph = self._current
        self._require_visible(wire)
        declared = self._output_type(wire, dtype, shape)
        is_free = wire._is_computed and wire._graph is graph and wire.name not in self._renamed
        is_own_name = is_free and name in ("", wire.name)
        final = (
            wire.name if is_own_name else self._new_name(name) if name else self._values.fresh(f"{wire.name}_output")
        )
        graph._proto.output.append(_entry(final, declared, doc))
        if is_free:
            self._renamed[wire.name] = final
            graph._proto.output[-1].name = wire.name
        else:
            identity = helper.make_node("Identity", [wire.name], [final], self._nodes.fresh("Identity"))
            self._add(identity, {wire.name: wire})
        self._values.taken.add(final)

    def build(self) -> Model:
        """The model as written so far. The builder can go on, and does not change it."""
        return finished(self, assembled(self))

    def _new_name(self, name: str) -> str:
        if require_text(name, "A value's name", may_be_empty=False) in self._values.taken:
            raise BuildError(f"There is a value named {quoted(name)} already.")
        return name

    def _require_visible(self, wire: Wire) -> None:
        if not isinstance(wire, Wire) or wire._builder is not self:
            raise BuildError(f"{wire!r:.60} is not a value of this builder.")
        if not wire._graph._is_open:
            raise BuildError(f"{quoted(wire.name)} exists only inside the subgraph {quoted(wire._graph._proto.name)}.")

    def _operands(
        self, node: NodeProto, schema: Schema | None, inputs: Sequence[Operand]
    ) -> tuple[list[Wire | None], list[TensorProto]]:
        wires: list[Wire | None] = []
        tensors = []
        for position, each in enumerate(inputs):
            if isinstance(each, str):
                raise BuildError(
                    f"{node.op_type}: pass the wire and not the name {quoted(each)}, or an array for text."
                )
            if each is not None and not isinstance(each, Wire):
                array = as_stored(each, element_for(schema, inputs, position), self._floats)
                tensors.append(self._store.encode(self._values.fresh(f"{node.name}_input_{position}"), array))
                each = Wire(tensors[-1].name, constant_fact(self._store.tensor(tensors[-1])), self._main, self)
            wires.append(each)
        while wires and wires[-1] is None:
            wires.pop()
        node.input.extend(wire.name if wire else "" for wire in wires)
        return wires, tensors

    def _set_attributes(self, node: NodeProto, schema: Schema | None, attributes: Mapping[str, Any]) -> list[Subgraph]:
        bodies = [value for value in attributes.values() if isinstance(value, Subgraph)]
        if any(body._is_open or body._outer is not self._current for body in bodies):
            raise BuildError(f"{node.op_type}: use a subgraph after its block, in the graph that the block is in.")
        for key, value in attributes.items():
            if key in ("to", "dtype") and schema and not isinstance(value, int | None):
                value = require_element(value).code
            if value is not None:
                kind = spec.kind if schema and (spec := schema.attributes.get(key)) else None
                stored = value._proto if isinstance(value, Subgraph) else value
                node.attribute.append(make_attribute(key, stored, kind, self._store))
        return bodies

    def _add(self, node: NodeProto, reads: Mapping[str, Wire]) -> None:
        self._current._proto.node.append(node)
        self._current._captures |= {name: wire for name, wire in reads.items() if wire._graph is not self._current}
        self._nodes.taken.add(node.name)
        self._values.taken.update(node.output)

    def _output_type(self, wire: Wire, dtype: DTypeLike | None, shape: Dims | None) -> ValueType:
        inferred = found = wire._fact.type
        if dtype is not None or shape is not None:
            element = 0 if dtype is None else require_element(dtype).code
            given = ValueType("tensor", element, None if shape is None else to_shape(shape))
            fixed = with_dims(inferred, given, lambda dim, size: dim if isinstance(dim, int) else size)
            ranks = {len(each.shape) for each in (given, inferred) if each.shape is not None}
            if types_differ(given, inferred) or shapes_differ(given, fixed) or len(ranks) > 1:
                raise BuildError(f"{quoted(wire.name)} is {inferred}, not {completed(given, inferred)}.")
            found = completed(given, inferred)
        if without_shape(found).kind == "unknown":
            raise BuildError(f"The type of {quoted(wire.name)} cannot be inferred. Give it with dtype= and shape=.")
        if found.kind == "tensor" and found.shape is None and self._current is self._main:
            raise BuildError(f"The rank of {quoted(wire.name)} cannot be inferred. Give it with shape=.")
        return found

    def _model_header(self, more: Mapping[str, int]) -> ModelProto:
        model: ModelProto = copy_of(self._header)
        model.opset_import.extend(helper.make_opsetid(*entry) for entry in (self._opsets | dict(more)).items())
        model.ir_version = model.ir_version or lowest_ir_version(model.opset_import)
        return model


def assembled(builder: GraphBuilder) -> ModelProto:
    if builder._current is not builder._main:
        raise BuildError("A subgraph is still open. Build the model after its block.")
    if not builder._has_operator:
        raise BuildError("The graph has no nodes. A model needs at least one operator, and not only weights.")
    if not builder._main._proto.output:
        raise BuildError("The graph has no outputs. Name at least one with output().")
    model = builder._model_header({})
    model.graph.CopyFrom(builder._main._proto)
    rename_in(model.graph, builder._renamed)
    if model.ir_version < 4:  # which lists every initializer as an input
        model.graph.input.extend(
            _entry(each.name, builder._store.tensor(each).type) for each in model.graph.initializer
        )
    return model


def finished(builder: GraphBuilder, proto: ModelProto) -> Model:
    model = model_from(proto, builder._store, None)
    if error := next((each for each in model.problems if each.severity == "error"), None):
        raise BuildError(error.message)
    return model


def _schema(op_type: str, domain: str, opset: int) -> Schema | None:
    """None for an operator of a domain that nobody has described."""
    schema = schemas.find(op_type, domain, opset)
    if schema is None and (domain in STANDARD_DOMAINS or schemas.list(domain)):
        raise BuildError(absence(op_type, domain, opset))
    if schema and schema.source == "onnxruntime" and not domain:  # which has a few of ONNX's ahead of their opset
        raise BuildError(absence(op_type, domain, opset))
    if schema and schema.deprecated:
        raise BuildError(f"{op_type} was withdrawn at opset {schema.since_version}.")
    return schema


def _listed(names: Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def _entry(name: str, declared: ValueType, doc: str = "") -> ValueInfoProto:
    return ValueInfoProto(
        name=name, type=type_to_proto(declared), doc_string=require_text(doc, "A description") or None
    )
