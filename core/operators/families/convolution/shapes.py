"""The shapes of convolution and pooling."""

from collections.abc import Sequence

from onnxlens.core.graph import dims
from onnxlens.core.graph.types import Dim, Shape, shape_text
from onnxlens.core.operators.facts import Fact, tensor
from onnxlens.core.operators.node_view import ConflictError
from onnxlens.core.operators.record import MICROSOFT
from onnxlens.core.operators.shape_context import ShapeContext, shape_rule
from onnxlens.core.wording import count


def _per_axis(node: ShapeContext, name: str, length: int, default: int) -> list[int]:
    values: list[int] = node.attribute(name) or [default] * length
    if len(values) != length:
        raise node.refuse(name, f"{name} has {count(len(values), 'value')}, and needs {length} for {node.label(0)}.")
    return values


def _spatial(node: ShapeContext, rank: int | None = None) -> Shape:
    shape = node.shape(0) if node.known_shape(0) is not None else node.shape(0, rank)
    if len(shape) < 3:
        raise ConflictError(f"its input {node.label(0)} needs a batch axis, a channel axis and at least one more.")
    return shape


def windows(node: ShapeContext, sizes: Shape, kernel: Sequence[Dim]) -> list[Dim]:
    """How many windows fit along each spatial axis."""
    rank, padding = len(sizes), node.attribute("auto_pad", "NOTSET")
    strides, dilations = _per_axis(node, "strides", rank, 1), _per_axis(node, "dilations", rank, 1)
    pads = _per_axis(node, "pads", 2 * rank, 0)
    result = []
    for axis, (size, stride) in enumerate(zip(sizes, strides, strict=True)):
        if padding.startswith("SAME"):
            result.append(dims.ceil_divide(size, stride))
            continue
        before, after = (0, 0) if padding == "VALID" else (pads[axis], pads[axis + rank])
        span = dims.add(1, dims.subtract(kernel[axis], 1), dilations[axis])
        room = dims.subtract(dims.add(size, before + after), span)
        if isinstance(room, int) and room < 0:
            fault = f"its window of {span} is wider than axis {axis + 2} of {node.label(0)} with its padding."
            if "Conv" in node.op_type or room <= -2 * stride:
                raise ConflictError(fault)
            node.depart(fault)  # runtimes round this to one window or to none
            result.append(None)
        elif node.attribute("ceil_mode"):  # a last window that holds only padding is dropped
            reach = dims.minimum(dims.add(room, stride - 1), dims.add(size, before - 1))
            result.append(dims.add(dims.floor_divide(reach, stride), 1))
        else:
            result.append(dims.add(dims.floor_divide(room, stride), 1))
    return result


def _filters(node: ShapeContext, weights: int, bias: int, transposed: bool = False) -> tuple[Shape, Dim, Shape]:
    """The input's shape, the number of output channels and the kernel, once they are seen to agree."""
    known = node.known_shape(weights)
    shape = _spatial(node, None if known is None else len(known))
    filters, group = node.shape(weights, rank=len(shape)), node.attribute("group", 1)
    takes, gives = (
        (filters[0], dims.multiply(filters[1], group)) if transposed else (dims.multiply(filters[1], group), filters[0])
    )
    if isinstance(shape[1], int) and isinstance(takes, int) and shape[1] != takes:
        grouped = f" in {group} groups" * (group != 1)
        have = f"its input {node.label(0)} has {count(shape[1], 'channel')}"
        raise ConflictError(f"{have}, but {node.label(weights)}{grouped} takes {takes}.")
    if isinstance(filters[0], int) and filters[0] % group:
        raise node.refuse(
            "group", f"group is {group}, which does not divide the {filters[0]} filters of {node.label(weights)}."
        )
    if node.has(bias):
        node.same(node.shape(bias, rank=1)[0], gives, weights, bias)
    kernel = tuple(node.attribute("kernel_shape") or filters[2:])
    if len(kernel) != len(filters) - 2 or any(
        isinstance(b, int) and a != b for a, b in zip(kernel, filters[2:], strict=True)
    ):
        raise node.refuse(
            "kernel_shape", f"kernel_shape is {shape_text(kernel)}, which is not that of {node.label(weights)}."
        )
    if node.attribute("auto_pad") not in ("NOTSET", "") and any(node.attribute("pads", ())):
        raise node.refuse(
            "pads", f"pads {node.attribute('pads')} cannot be used with auto_pad {node.attribute('auto_pad')}."
        )
    return shape, gives, kernel


@shape_rule("Conv")
@shape_rule("FusedConv", domain=MICROSOFT)
def conv(node: ShapeContext, weights: int = 1, bias: int = 2) -> Fact:
    shape, channels, kernel = _filters(node, weights, bias)
    return tensor([shape[0], channels, *windows(node, shape[2:], kernel)])


@shape_rule("ConvTranspose")
def conv_transpose(node: ShapeContext) -> Fact:
    shape, channels, kernel = _filters(node, 1, 2, transposed=True)
    rank, padding = len(kernel), node.attribute("auto_pad")
    if wanted := node.attribute("output_shape"):
        return tensor([shape[0], channels, *wanted[-rank:]])
    strides, dilations = _per_axis(node, "strides", rank, 1), _per_axis(node, "dilations", rank, 1)
    pads, extra = _per_axis(node, "pads", 2 * rank, 0), _per_axis(node, "output_padding", rank, 0)
    sizes = []
    for axis, size in enumerate(shape[2:]):
        span = dims.add(1 + extra[axis], dims.subtract(kernel[axis], 1), dilations[axis])
        if padding.startswith("SAME"):  # padding can only take away
            span = dims.minimum(span, strides[axis])
        sizes.append(
            dims.total([dims.multiply(dims.subtract(size, 1), strides[axis]), span, -pads[axis] - pads[axis + rank]])
        )
    return tensor([shape[0], channels, *sizes])


@shape_rule("MaxPool AveragePool")
@shape_rule("LpPool", since=2)
def pool(node: ShapeContext) -> list[Fact]:
    kernel = node.attribute("kernel_shape")
    shape = _spatial(node, len(kernel) + 2)
    _per_axis(node, "kernel_shape", len(shape) - 2, 1)
    if node.attribute("auto_pad").startswith("SAME") and any(each != 1 for each in node.attribute("dilations", ())):
        return [tensor([*shape[:2], *[None] * len(kernel)])] * 2
    return [tensor([*shape[:2], *windows(node, shape[2:], kernel)])] * 2
