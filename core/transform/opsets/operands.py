"""Settings that moved between attributes and inputs."""

from typing import Any

import numpy as np

from onnxlens.core.edit.weights import add_constant
from onnxlens.core.transform.opsets.crossing import DOWN, UP, BlockedError, Crossing, rule

REDUCTIONS = "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSumSquare"


def _moved(opset: int, names: str, *attributes: str, dtype: Any = np.int64, scalar: bool = False) -> None:
    """These attributes became the inputs after the first. A `dtype` of None is that of the first."""

    @rule(UP, opset, names)
    def to_inputs(at: Crossing) -> None:
        for position, name in enumerate(attributes, 1):
            if at.node.attribute(name) is None or (opset > 12 and at.pass_on(name, position)):
                continue
            if np.size(value := at.pop(name)) or at.node.op_type in ("Reshape", "Unsqueeze"):
                array = np.array(value, dtype or at.dtype())
                at.feed(position, array if scalar else array.reshape(-1), name)

    @rule(DOWN, opset, names)
    def to_attributes(at: Crossing) -> None:
        values = {name: at.fixed(k) for k, name in enumerate(attributes, 1) if at.input(k)}
        for name, array in values.items():
            if array.size:
                is_float = dtype is not np.int64
                value = array.astype(np.float32 if is_float else np.int64).reshape(-1).tolist()
                at.set(name, value[0] if scalar or name == "k" else value)
        at.keep_inputs(0, *[len(at.node.inputs)] * len(attributes), *range(len(attributes) + 1, len(at.node.inputs)))


@rule(DOWN, 13, "ReduceSum")
@rule(DOWN, 18, REDUCTIONS)
def drop_noop_flag(at: Crossing) -> None:
    if at.input(1) and at.fixed(1).size:
        at.drop("noop_with_empty_axes")


@rule(DOWN, 10, "Slice")
def drop_steps(at: Crossing) -> None:
    if at.input(4) and (at.fixed(4) != 1).any():
        raise BlockedError("it has steps other than 1")
    at.keep_inputs(0, 1, 2, 3)


@rule(DOWN, 12, "Dropout")
def drop_training(at: Crossing) -> None:
    if at.input(2) and at.fixed(2).any():
        raise BlockedError("it is in training mode")
    at.drop("seed")
    at.keep_inputs(0, *[1] * (at.known(1) is not None))


@rule(UP, 11, "Pad")
def pad_up(at: Crossing) -> None:
    at.feed(1, np.array(at.pop("pads"), np.int64), "pads")
    if value := at.pop("value"):
        at.feed(2, np.array(value, at.dtype()), "value")


@rule(DOWN, 11, "Pad")
def pad_down(at: Crossing) -> None:
    at.set("pads", at.fixed(1).tolist())
    if at.input(2):
        at.set("value", float(at.fixed(2).item()))
    at.keep_inputs(0)


@rule(DOWN, 18, "Pad")
def pad_all_axes(at: Crossing) -> None:
    if at.input(3):
        pads = np.zeros((2, at.rank()), np.int64)
        pads[:, at.fixed(3)] = at.fixed(1).reshape(2, -1)
        at.feed(1, pads.reshape(-1), "pads")
    at.keep_inputs(0, 1, 2)


_moved(5, "Reshape", "shape")
_moved(9, "Upsample", "scales", dtype=np.float32)
_moved(10, "Slice", "starts", "ends", "axes")
_moved(10, "TopK", "k")
_moved(11, "Clip", "min", "max", dtype=None, scalar=True)
_moved(12, "Dropout", "ratio", dtype=np.float32, scalar=True)
_moved(13, "ReduceSum Squeeze Unsqueeze", "axes")
_moved(13, "Split", "split")
_moved(18, REDUCTIONS, "axes")


@rule(DOWN, 11, "Gemm")
def give_bias(at: Crossing) -> None:
    if not at.input(2):
        at.feed(2, np.zeros(1, at.dtype()), "C")


@rule(DOWN, 15, "Shape")
def slice_shape(at: Crossing) -> None:
    start, end = at.pop("start"), at.pop("end", 2**63 - 1)
    if (start, end) != (0, 2**63 - 1):
        scope, stem = at.node.scope, at.node.outputs[0]
        at.after(
            "Slice", *(add_constant(at.draft, scope, f"{stem}_bound", np.array([n], np.int64)) for n in (start, end))
        )


@rule(UP, 18, "Split")
def count_parts(at: Crossing) -> None:
    if not at.input(1):
        at.set("num_outputs", len(at.node.outputs))


@rule(DOWN, 18, "Split")
def size_parts(at: Crossing) -> None:
    """The last part may be shorter from opset 18 on."""
    if parts := at.pop("num_outputs"):
        whole = shape[at.get("axis")] if (shape := at.shape()) else None
        if not isinstance(whole, int):
            at.draft.note("Some Splits now need an axis of open size to divide evenly, and fail where it does not.")
        elif whole % parts:
            each = -(-whole // parts)
            at.feed(1, np.array([each] * (parts - 1) + [whole - each * (parts - 1)], np.int64), "split")


@rule(UP, 20, "DFT")
def dft_up(at: Crossing) -> None:
    at.feed(2, np.array(at.pop("axis"), np.int64), "axis")


@rule(DOWN, 20, "DFT")
def dft_down(at: Crossing) -> None:
    at.set("axis", (int(at.fixed(2).item()) if at.input(2) else -2) % at.rank())
    at.keep_inputs(0, 1)
