"""The forms from before opset 9."""

from onnx import AttributeProto

from onnxlens.core.graph.elements import element_named
from onnxlens.core.transform.opsets.crossing import DOWN, UP, BlockedError, Crossing, rule


@rule(UP, 2, "Split")
@rule(UP, 6, "Tile")
@rule(UP, 9, "Scan")
@rule(DOWN, 9, "Scan")
def unrelated(at: Crossing) -> None:
    if at.node.op_type != "Split" or at.input(1):
        raise BlockedError("its inputs mean something else there")


@rule(UP, 2, "Pad")
def rename_paddings(at: Crossing) -> None:
    at.set("pads", at.pop("paddings"), AttributeProto.INTS)


@rule(UP, 2, "LpPool GlobalLpPool")
def whole_power(at: Crossing) -> None:
    if not float(power := at.get("p")).is_integer():
        raise BlockedError("its p is not a whole number")
    at.set("p", int(power))


@rule(UP, 4, "Concat")
def state_axis(at: Crossing) -> None:
    at.set("axis", at.get("axis", 1))


@rule(UP, 6, "Cast")
def number_type(at: Crossing) -> None:
    if element := element_named(str(at.get("to"))):
        at.set("to", element.code)


@rule(UP, 7, "Add Sub Mul Div Pow And Or Xor Equal Greater Less PRelu")
def align_operand(at: Crossing) -> None:
    """The second operand began at `axis`, or at the channels, where it now ends with the last axis."""
    is_slope = at.node.op_type == "PRelu"
    axis = (1 if at.rank(1) == 1 else None) if is_slope else at.pop("axis")
    if (is_slope or at.pop("broadcast")) and axis is not None:
        rank = at.rank(1)
        if (missing := at.rank() - axis - rank) > 0:
            at.feed(1, at.before("Unsqueeze", at.input(1), axes=list(range(rank, rank + missing))))


@rule(UP, 7, "BatchNormalization Dropout Gemm GRU LSTM RNN")
def drop_hints(at: Crossing) -> None:
    at.drop("is_test", "broadcast", "output_sequence")
