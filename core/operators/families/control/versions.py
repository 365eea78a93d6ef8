"""How these operators move between opsets."""

from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from onnxlens.core.graph.elements import ELEMENTS, Array
from onnxlens.core.graph.names import Names
from onnxlens.core.operators.families.control.shapes import carried_count, scan_order
from onnxlens.core.operators.families.version_helpers import fixed_size
from onnxlens.core.operators.opset_rewriter import (
    BlockedError,
    OpsetRewriter,
    downgrade,
    upgrade,
)


class _Body:
    """Nodes for a new subgraph. No rule converts them, so they must mean the same in every opset from 9 on."""

    def __init__(self, node: OpsetRewriter) -> None:
        self.nodes: list[NodeProto] = []
        self._names, self._scopes, self._given = Names(), node.node.scope.index.scopes.values(), set[str]()

    def name(self, stem: str) -> str:
        name = self._names.fresh(stem, lambda new: new in self._given or any(s.defines(new) for s in self._scopes))
        self._given.add(name)
        return name

    def add(self, op_type: str, *inputs: str | Array, **attributes: Any) -> str:
        reads = [x if isinstance(x, str) else self.add("Constant", value=numpy_helper.from_array(x)) for x in inputs]
        self.nodes.append(helper.make_node(op_type, reads, [output := self.name(f"item_{op_type}")], **attributes))
        return output


@upgrade("Scan", at=9)
def scan_the_batch(node: OpsetRewriter) -> None:
    """The batch axis is gone there, so an outer Scan without state runs this one for each item.

    With sequence_lens, each item is cut to its length first, and its outputs are padded again.
    """
    last, carried, body = len(node.inputs) - 1, carried_count(node), _Body(node)
    lengths, shape = node.constant(0) if node.has(0) else None, node.known_shape(last)
    is_cut = node.has(0) and (lengths is None or not shape or bool((lengths != shape[1]).any()))
    if not is_cut:
        node.keep_inputs(*range(1, len(node.inputs)))
    if directions := node.pop("directions"):
        node.set("scan_input_directions", directions)
    inputs, outputs = ([body.name(f"{name}_item") for name in side] for side in (node.inputs, node.outputs))
    reads = inputs[is_cut:]
    if is_cut:
        length = body.add("Reshape", inputs[0], np.array([1], np.int64))
        first = body.add("Expand", np.array(True), length)
        reads[carried:] = [body.add("Compress", name, first, axis=0) for name in reads[carried:]]
    body.nodes.append(helper.make_node("Scan", reads, outputs))
    body.nodes[-1].attribute.extend(node.node.proto.attribute)
    if is_cut and outputs[carried:]:
        missing = body.add("Sub", body.add("Gather", body.add("Shape", inputs[-1]), np.array([0], np.int64)), length)
        outputs[carried:] = [_padded(node, body, k, outputs[k], missing) for k in range(carried, len(outputs))]
        node.note(
            "Past a sequence's length, a Scan's outputs are zeros, as in ONNX Runtime. ONNX leaves them undefined."
        )
    ends = ([ValueInfoProto(name=name) for name in side] for side in (inputs, outputs))
    node.set("body", helper.make_graph(body.nodes, "batch", next(ends), next(ends)))
    node.set("num_scan_inputs", len(inputs))
    node.drop("scan_input_directions")


def _padded(node: OpsetRewriter, body: _Body, position: int, rows: str, missing: str) -> str:
    """One item's scan output, with so many more rows of zeros."""
    kind = node.fact_of(node.node.scope, node.outputs[position]).type
    if kind.element not in ELEMENTS or not kind.shape:
        raise BlockedError("its sequence_lens needs padding there, and the type or rank of a scan output is not known")
    row = (
        [body.add("Gather", body.add("Shape", rows), np.arange(1, len(kind.shape) - 1, dtype=np.int64))]
        if kind.shape[2:]
        else []
    )
    zeros = body.add(
        "Expand",
        np.array("" if kind.element == TensorProto.STRING else 0, ELEMENTS[kind.element].dtype),
        body.add("Concat", missing, *row, axis=0),
    )
    return body.add("Concat", rows, zeros, axis=0)


@downgrade("Scan", at=9)
def scan_a_batch_of_one(node: OpsetRewriter) -> None:
    """There it also reads and writes along the first axis of each item, and writes only forwards."""
    carried, (reading, directions), writing = carried_count(node), scan_order(node, "input"), scan_order(node, "output")
    for k, (axis, backwards) in enumerate(zip(*writing, strict=True), carried):  # `after` puts each before the last
        if axis:
            if not (shape := node.fact_of(node.node.scope, node.outputs[k]).type.shape):
                raise BlockedError("the rank of a scan output is not known")
            node.after("Transpose", position=k, perm=np.insert(np.arange(1, len(shape)), axis % len(shape), 0).tolist())
        if backwards:
            node.after("Gather", np.arange(fixed_size(node, reading[0], carried), dtype=np.int64)[::-1], position=k)
    for k in filter(node.wants, range(len(node.outputs))):
        node.after("Squeeze", position=k, axes=[0])
    for k, axis in enumerate([0] * carried + reading):
        name = node.input(k)
        if axis:
            order = list(range(node.rank(k)))
            name = node.before("Transpose", name, perm=[order.pop(axis), *order])
        node.feed(k, node.before("Unsqueeze", name, axes=[0]))
    node.keep_inputs(len(node.inputs), *range(len(node.inputs)))
    node.drop("scan_input_axes", "scan_output_axes", "scan_input_directions", "scan_output_directions")
    node.set("directions", directions)


@downgrade("OptionalGetElement OptionalHasElement", at=18)
def settle_plain_values(node: OpsetRewriter) -> None:
    """They take only optionals there."""
    if not node.has(0) or node.fact(0).type.kind in ("tensor", "sequence"):
        node.become("Identity", node.input(0) if node.op_type == "OptionalGetElement" else np.array(node.has(0)))
