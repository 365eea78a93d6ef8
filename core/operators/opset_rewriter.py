"""What an opset rule works with. It rewrites one node at the border between two versions of its operator."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import TensorProto

from onnxlens.core.graph.elements import ELEMENTS, Array
from onnxlens.core.graph.types import ValueType
from onnxlens.core.operators.node_view import GraphNodeView
from onnxlens.core.operators.record import Part
from onnxlens.core.operators.schema import Schema, parameter_at
from onnxlens.core.operators.schemas import schemas
from onnxlens.core.operators.usage import allowed_types

# Types that hold every value of some smaller ones. Those that more runtimes have kernels for come first.
_CARRIERS = (TensorProto.INT32, TensorProto.FLOAT, TensorProto.INT64, TensorProto.DOUBLE)
STANDARD_OPSET = 13  # for which a rule of another domain writes ONNX's own operators


class BlockedError(Exception):
    """The node has no equal on the other side. The text is a clause that says why."""


class OpsetRewriter(GraphNodeView, ABC):
    """`schema` is the version that the node comes from. New nodes are written for the side that it goes to."""

    origin: Schema  # the version in which the conversion found the node, which may be several borders back
    goal: int  # the opset on the side that it goes to

    @property
    def other(self) -> Schema | None:
        """The operator's version on the side that it goes to."""
        return schemas.find(self.op_type, self.node.domain, self.goal)

    def constant(self, position: int) -> Array | None:
        if self.element(position) == TensorProto.STRING:
            raise BlockedError(f"its {self.role(position)} holds text, not numbers")
        return super().constant(position)

    def fixed(self, position: int) -> Array:
        if (array := self.constant(position)) is None:
            raise BlockedError(f"its {self.role(position)} is computed in a run, and has to be a constant there")
        return array

    def is_read(self, position: int) -> bool:
        """Whether anything reads this output, or a later one."""
        scope = self.node.scope
        return any(name in scope.consumers or name in scope.outputs for name in self.outputs[position:])

    def pop(self, name: str, default: Any = None) -> Any:
        value = self.attribute(name, default)
        self.drop(name)
        return value

    @abstractmethod
    def set(self, name: str, value: Any, kind: int | None = None) -> None:
        """Set an attribute."""

    @abstractmethod
    def drop(self, *names: str) -> None:
        """Remove those of these attributes that the node has."""

    @abstractmethod
    def rename(self, op_type: str) -> None:
        """Make the node another operator."""

    @abstractmethod
    def become(self, op_type: str, *inputs: str | Array, **attributes: Any) -> None:
        """Make it another node, with the same first output. This border's further rules do not apply to that."""

    @abstractmethod
    def feed(self, position: int, value: str | Array, role: str = "") -> None:
        """Connect an input. An array becomes a constant, named for the `role`."""

    @abstractmethod
    def keep_inputs(self, *positions: int) -> None:
        """Make these inputs the only ones, in this order. A position past the end leaves a gap."""

    @abstractmethod
    def keep_outputs(self, count: int) -> None: ...

    @abstractmethod
    def before(self, op_type: str, *inputs: str | Array, output: str = "", **attributes: Any) -> str:
        """Put a node in front of this one, and give the name of its output.

        An operator that the node's domain lacks is ONNX's own, as at STANDARD_OPSET. It is converted to the model's.
        """

    @abstractmethod
    def hand_over(self, *names: str) -> None:
        """Remove the node. These values, which `before` gave, take the places of its outputs."""

    @abstractmethod
    def after(self, op_type: str, *inputs: str | Array, position: int = 0, **attributes: Any) -> None:
        """Put a node right behind this one. It reads one output and `inputs`, and takes over that output's name."""

    @abstractmethod
    def pass_on(self, name: str, position: int) -> bool:
        """Make an input of a list of integers that the function's caller gives. False if it is no such attribute."""

    @abstractmethod
    def store(self, tensor: TensorProto) -> None:
        """Replace the node with an initializer."""

    @abstractmethod
    def note(self, sentence: str) -> None:
        """Tell the user what the rewrite assumes."""


OpsetRule = Callable[[OpsetRewriter], None]

# `at=` is the opset that the newer version came with. A new type, or an attribute that comes or goes with its
# default, needs no rule.
upgrade = Part[OpsetRule]("versions")
downgrade = Part[OpsetRule]("versions")
# Writes the node in simpler operators of its own opset, where ONNX's function for it will not do.
# If it leaves the operator as it is, that function is used after all.
expansion = Part[OpsetRule]("versions")
# Whether a node uses something that came at this opset, so that below it the node has to be spelled out.
expand_if = Part[Callable[[GraphNodeView], object]]("versions")


def attributes_became_inputs(
    opset: int, names: str, *attributes: str, dtype: Any = np.int64, scalar: bool = False, required: bool = False
) -> None:
    """These attributes became the inputs after the first. A `dtype` of None is that of the first."""

    @upgrade(names, at=opset)
    def to_inputs(node: OpsetRewriter) -> None:
        for position, name in enumerate(attributes, 1):
            if not node.has(name) or (opset > 12 and node.pass_on(name, position)):
                continue
            # An empty list stands for an omitted input, where the operator allows that.
            if np.size(value := node.pop(name)) or required:
                array = np.array(value, dtype or node.input_dtype())
                node.feed(position, array if scalar else array.reshape(-1), name)

    @downgrade(names, at=opset)
    def to_attributes(node: OpsetRewriter) -> None:
        values = {name: node.fixed(k) for k, name in enumerate(attributes, 1) if node.input(k)}
        for name, array in values.items():
            if array.size:
                is_float = dtype is not np.int64
                value = array.astype(np.float32 if is_float else np.int64).reshape(-1).tolist()
                node.set(name, value[0] if scalar or name == "k" else value)
        node.keep_inputs(0, *[len(node.inputs)] * len(attributes), *range(len(attributes) + 1, len(node.inputs)))


def count_axes_from_front(node: OpsetRewriter) -> None:
    for name in ("axis", "axes"):
        if node.has(name) and np.min(value := node.attribute(name), initial=0) < 0:
            rank = node.rank() + (len(value) if node.op_type == "Unsqueeze" else 0)
            node.set(name, (np.array(value) % rank).tolist())


def first_output_only(node: OpsetRewriter) -> None:
    if node.is_read(1):
        raise BlockedError("its further outputs mean something else there")
    node.keep_outputs(1)


def drop_hints(node: OpsetRewriter) -> None:
    """Early opsets had these, which change no result."""
    node.drop("is_test", "broadcast", "output_sequence")


def widen_types(node: OpsetRewriter) -> None:
    """Where the other side lacks the data's type, the node works in one that holds all its values, between Casts."""
    old, new, element = node.schema, node.other, node.element()
    if not (old and old.inputs and new and new.inputs and element in ELEMENTS):
        return
    allowed, dtype = allowed_types(new, new.inputs[0].type), node.input_dtype()
    is_lost = ValueType("tensor", element) in set(allowed_types(old, old.inputs[0].type)).difference(allowed)
    if not is_lost or dtype.itemsize > (4 if dtype.kind in "iu" else 2):
        return
    if dtype.kind not in "biu" and dtype.itemsize < 2:  # a Cast back to 8 bits or fewer loses infinities
        return
    holding = (each for each in _CARRIERS if np.can_cast(dtype, ELEMENTS[each].dtype))
    if not (wide := next((each for each in holding if ValueType("tensor", each) in allowed), 0)):
        return
    for k, name in enumerate(node.inputs):
        if name and (each := parameter_at(old.inputs, k)) and each.type == old.inputs[0].type:
            scalar = node.constant(k) if node.known_shape(k) == () else None  # it may have to become an attribute
            node.feed(k, node.before("Cast", name, to=wide) if scalar is None else scalar.astype(ELEMENTS[wide].dtype))
    for k, name in enumerate(node.outputs):
        if name and (each := parameter_at(old.outputs, k)) and each.type == old.inputs[0].type:
            node.after("Cast", position=k, to=element)
