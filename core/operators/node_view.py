"""A node as kernels, shape rules, cost rules, opset rules and patterns all see it."""

import enum
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar

import numpy as np
from onnx import AttributeProto

from onnxlens.core.errors import RunError
from onnxlens.core.graph import dims
from onnxlens.core.graph.constants import find_constant
from onnxlens.core.graph.elements import ELEMENTS, Array
from onnxlens.core.graph.index import GraphNode, Scope
from onnxlens.core.graph.tensors import Tensor, TensorStore
from onnxlens.core.graph.text import text
from onnxlens.core.graph.types import Dim, Shape, is_static, shape_text, static_sizes
from onnxlens.core.operators.attributes import attribute_kind, attribute_value, kind_phrase
from onnxlens.core.operators.facts import MOST_ITEMS, NOTHING, Fact, Item, as_dim
from onnxlens.core.operators.schema import Schema, parameter_label
from onnxlens.core.operators.schemas import schema_of
from onnxlens.core.operators.usage import Objection
from onnxlens.core.wording import one_line, quoted

T = TypeVar("T")
FactOf = Callable[[Scope, str], Fact]


class _Required(enum.Enum):
    REQUIRED = enum.auto()


_REQUIRED: Any = _Required.REQUIRED


class UndecidedError(Exception):
    """Too little is known of the node. The text, if there is one, is a clause that says what is missing."""


class ConflictError(RunError):
    """The node cannot run as it is. The text is a clause that follows the node's description."""

    def __init__(self, text: str, attribute: str | None = None, code: str = "shape-conflict") -> None:
        super().__init__(text)
        self.objection = Objection(code, f"{text.rstrip('.')}.", attribute)


class NodeView:
    """A node's attributes, and what is known of its inputs. An input's default is never taken for a constant.

    Each typed accessor gives the node's attribute, or else the schema's default, or else `default`. With none of the
    three, or with a value of the wrong type or out of range, it raises ConflictError. A question about an input that
    has no certain answer raises UndecidedError.
    """

    def __init__(
        self,
        op_type: str,
        opset: int,
        schema: Schema | None,
        attributes: Mapping[str, AttributeProto],
        store: TensorStore,
        inputs: tuple[str, ...],
        outputs: tuple[str, ...],
        fact_at: Callable[[int], Fact] = lambda position: NOTHING,
    ) -> None:
        self.op_type = op_type
        self.opset = opset
        self.schema = schema
        self.inputs = inputs  # names; '' is an omitted one
        self.outputs = outputs
        self._attributes = attributes
        self._store = store
        self._fact_at = fact_at
        self._unread = dict.fromkeys(attributes)

    @property
    def version(self) -> int:
        """The opset that this definition of the operator came with."""
        return self.schema.since_version if self.schema else self.opset

    def has(self, name: str | int) -> bool:
        """Whether the node itself sets this attribute or, for a number, gives the input at that position."""
        return name in self._attributes if isinstance(name, str) else bool(self.input(name))

    def wants(self, position: int) -> bool:
        """Whether the node names this output."""
        return position < len(self.outputs) and bool(self.outputs[position])

    def ignore(self, *names: str) -> None:
        """Declare that these attributes make no difference to the result."""
        for name in names:
            self._unread.pop(name, None)

    def attribute(self, name: str, default: Any = None) -> Any:
        """Of whichever type the schema gives it."""
        spec = self.schema.attributes.get(name) if self.schema else None
        return self._read(name, spec.kind if spec else None, default)

    def integer(self, name: str, default: T = _REQUIRED, *, minimum: int | None = None) -> int | T:
        value: int | T = self._read(name, AttributeProto.INT, default)
        if minimum is not None and isinstance(value, int) and value < minimum:
            raise self.refuse(name, f"attribute {quoted(name)} must be at least {minimum}, not {value}")
        return value

    def integers(self, name: str, default: T = _REQUIRED, *, minimum: int | None = None) -> list[int] | T:
        values: list[int] | T = self._read(name, AttributeProto.INTS, default)
        if minimum is not None and isinstance(values, list) and min(values, default=minimum) < minimum:
            raise self.refuse(
                name, f"attribute {quoted(name)} must hold values of at least {minimum}, not {_show(values)}"
            )
        return values

    def flag(self, name: str, default: bool = _REQUIRED) -> bool:
        """An integer that is 0 or 1."""
        return bool(self.choice(name, (0, 1), default))

    def number(self, name: str, default: T = _REQUIRED) -> float | T:
        value: float | T = self._read(name, AttributeProto.FLOAT, default)
        return value

    def numbers(self, name: str, default: T = _REQUIRED) -> list[float] | T:
        values: list[float] | T = self._read(name, AttributeProto.FLOATS, default)
        return values

    def string(self, name: str, default: T = _REQUIRED) -> str | T:
        value = self._read(name, AttributeProto.STRING, default)
        return text(value) if isinstance(value, str | bytes) else default

    def strings(self, name: str, default: T = _REQUIRED) -> list[str] | T:
        values = self._read(name, AttributeProto.STRINGS, default)
        return [text(value) for value in values] if isinstance(values, list) else default

    def tensor(self, name: str, default: T = _REQUIRED) -> Array | T:
        value: Array | T = self._read(name, AttributeProto.TENSOR, default)
        return value

    def choice(self, name: str, options: Collection[T], default: T = _REQUIRED) -> T:
        """One of these strings, or one of these integers."""
        kind = AttributeProto.STRING if isinstance(next(iter(options)), str) else AttributeProto.INT
        value: T = self._read(name, kind, default)
        if value not in options:
            allowed = ", ".join(map(repr, options))
            raise self.refuse(
                name, f"attribute {quoted(name)} is {_show(value)}, and the supported values are {allowed}"
            )
        return value

    def dtype(self, name: str, default: T = _REQUIRED) -> np.dtype[Any] | T:
        """An element type, stored as its code. The code 0 means that none is chosen."""
        code = self._read(name, AttributeProto.INT, _REQUIRED if default is _REQUIRED else 0)
        if code == 0 and default is not _REQUIRED:
            return default
        if code not in ELEMENTS:
            raise self.refuse(name, f"attribute {quoted(name)} is {code}, which is no element type")
        return ELEMENTS[code].dtype

    def refuse(self, name: str, text: str) -> ConflictError:
        """An error about something that may be an attribute or an input, depending on the opset."""
        is_attribute = name in (self.schema.attributes if self.schema else self._attributes)
        return ConflictError(text, name, "attribute-value") if is_attribute else ConflictError(text)

    def _read(self, name: str, kind: int | None, default: Any) -> Any:
        if name not in self._attributes:
            spec = self.schema.attributes.get(name) if self.schema else None
            value = default if spec is None or spec.default is None else spec.default
            if value is _REQUIRED:
                raise ConflictError(f"attribute {quoted(name)} is missing", name, "attribute-missing")
            return value
        return attribute_value(self._take(name, kind), self._store)

    def _take(self, name: str, kind: int | None) -> AttributeProto:
        self._unread.pop(name, None)
        attribute = self._attributes[name]
        if attribute.ref_attr_name:
            raise UndecidedError(f"its {name} comes from its function's caller: inline the function first")
        if kind and (found := attribute_kind(attribute)) != kind:
            sentence = f"attribute {quoted(name)} must be {kind_phrase(kind)}, not {kind_phrase(found)}"
            raise ConflictError(sentence, name, "attribute-type")
        return attribute

    def input(self, position: int) -> str:
        return self.inputs[position] if position < len(self.inputs) else ""

    def role(self, position: int) -> str:
        """What the schema calls an input."""
        return parameter_label(self.schema.inputs if self.schema else (), position)

    def label(self, position: int) -> str:
        """'W [8, 3, 3, 3]', for messages."""
        return f"{self.role(position)} {shape_text(self.fact(position).type.shape or ())}"

    def fact(self, position: int) -> Fact:
        """Nothing is known of an omitted input."""
        return self._fact_at(position) if self.has(position) else NOTHING

    def element(self, position: int = 0) -> int:
        """The code of an input's element type, or 0 if that is not known."""
        return self.fact(position).type.element

    def input_dtype(self, position: int = 0) -> np.dtype[Any]:
        if self.element(position) not in ELEMENTS:
            raise UndecidedError(f"the type of {quoted(self.input(position))} is not known")
        return ELEMENTS[self.element(position)].dtype

    def known_shape(self, position: int = 0) -> Shape | None:
        return self.fact(position).type.shape

    def shape(self, position: int = 0, rank: int | None = None) -> Shape:
        """With `rank`, the input must have that rank."""
        shape = self.known_shape(position)
        if shape is None:
            if rank is None or not self.has(position):
                raise UndecidedError(f"the rank of {quoted(self.input(position))} is not known")
            return (None,) * rank
        if rank is not None and len(shape) != rank:
            raise ConflictError(f"its input {self.label(position)} has rank {len(shape)}, and must have rank {rank}.")
        return shape

    def rank(self, position: int = 0) -> int:
        return len(self.shape(position))

    def constant(self, position: int) -> Array | None:
        """An input's contents, if they are the same in every run."""
        return self.fact(position).array()

    def items(self, position: int) -> tuple[Item, ...]:
        """The elements of a small input. Each is None if only their number is known."""
        if (items := self.fact(position).items) is not None:
            return items
        size = dims.product(self.shape(position))
        if not isinstance(size, int) or size > MOST_ITEMS:
            raise UndecidedError
        return (None,) * size

    def sizes(self, position: int, attribute: str = "") -> list[Dim] | None:
        """Integers that are an attribute in old opsets and an input in new ones. None if they are not given."""
        if self.schema and attribute in self.schema.attributes:
            value = self.attribute(attribute)
            return value if value is None or isinstance(value, list) else [value]
        return [as_dim(item) for item in self.items(position)] if self.has(position) else None

    def known_integers(self, position: int, attribute: str = "") -> list[int] | None:
        """As `sizes`, where each must be a plain number."""
        found = self.sizes(position, attribute)
        if found is not None and not is_static(found):
            raise UndecidedError
        return None if found is None else static_sizes(found)


class GraphNodeView(NodeView):
    """A node in its graph, where the facts are those that `fact_of` gives and weights of any size can be read."""

    def __init__(self, node: GraphNode, fact_of: FactOf = lambda scope, name: NOTHING) -> None:
        opset, store = node.scope.opset(node.domain) or 0, node.scope.index.store
        super().__init__(node.op_type, opset, schema_of(node), {}, store, node.inputs, node.outputs, self._look_up)
        self.node, self.fact_of = node, fact_of
        self.follow_node()

    def follow_node(self) -> None:
        """Read the node again after an edit."""
        node = self.node
        self.op_type, self.inputs, self.outputs = node.op_type, node.inputs, node.outputs
        self._attributes = {text(each.name): each for each in reversed(node.proto.attribute)}

    def _look_up(self, position: int) -> Fact:
        return self.fact_of(self.node.scope, self.inputs[position])

    def constant(self, position: int) -> Array | None:
        tensor = find_constant(self.node.scope, self.input(position))
        return tensor.array() if tensor else super().constant(position)


def lazy_tensor(node: NodeView, name: str) -> Tensor:
    """A dense or sparse tensor attribute that the node sets, without reading its data."""
    sparse = node._attributes[name].HasField("sparse_tensor")
    attribute = node._take(name, AttributeProto.SPARSE_TENSOR if sparse else AttributeProto.TENSOR)
    return node._store.tensor(attribute.sparse_tensor if sparse else attribute.t)


def unread_attributes(node: NodeView) -> list[str]:
    return [name for name in node._unread if not is_annotation(name)]


def is_annotation(name: str) -> bool:
    """Whether an attribute is a tool's own note, or the hint on reusing memory that early exporters wrote."""
    return name.startswith("_") or name == "consumed_inputs"


def _show(value: object) -> str:
    return one_line(repr(value), 60)
