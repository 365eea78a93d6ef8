"""How these operators move between opsets."""

import numpy as np
from onnx import ValueInfoProto, helper

from onnxlens.core.graph.names import Names
from onnxlens.core.operators.families.control.shapes import carried_count, scan_order
from onnxlens.core.operators.families.version_helpers import fixed_size
from onnxlens.core.operators.opset_rewriter import (
    BlockedError,
    OpsetRewriter,
    downgrade,
    upgrade,
)


@upgrade("Scan", at=9)
def scan_the_batch(node: OpsetRewriter) -> None:
    """The batch axis is gone there, so an outer Scan without state runs this one for each item."""
    if node.has(0) and (
        (lengths := node.constant(0)) is None or (lengths != node.shape(len(node.inputs) - 1)[1]).any()
    ):
        raise BlockedError("its sequence_lens may end a sequence early, and there is no such input there")
    node.keep_inputs(*range(1, len(node.inputs)))
    if directions := node.pop("directions"):
        node.set("scan_input_directions", directions)
    names, scopes = Names(), node.node.scope.index.scopes.values()
    inputs, outputs = (
        [names.fresh(f"{name}_item", lambda new: any(each.defines(new) for each in scopes)) for name in side]
        for side in (node.inputs, node.outputs)
    )
    inner = helper.make_node("Scan", inputs, outputs)
    inner.attribute.extend(node.node.proto.attribute)
    ends = ([ValueInfoProto(name=name) for name in side] for side in (inputs, outputs))
    node.set("body", helper.make_graph([inner], "batch", next(ends), next(ends)))
    node.set("num_scan_inputs", len(inputs))
    node.drop("scan_input_directions")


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
