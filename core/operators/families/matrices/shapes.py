"""The shapes of matrix products."""

import re
from collections.abc import Sequence

from onnxlens.core.graph import dims
from onnxlens.core.graph.types import Dim, Shape
from onnxlens.core.operators.facts import Fact, tensor
from onnxlens.core.operators.families.activations.shapes import fused_activation
from onnxlens.core.operators.node_view import ConflictError, NodeView
from onnxlens.core.operators.record import MICROSOFT
from onnxlens.core.operators.shape_context import ShapeContext, same_shape, shape_rule
from onnxlens.core.wording import count, quoted


def matrix_product(node: ShapeContext, a: Shape, b: Shape, second: int = 1) -> Shape:
    if not (a and b):
        raise ConflictError(f"its inputs {node.label(0)} and {node.label(second)} cannot be scalars.")
    node.same(a[-1], b[-2:][0], 0, second)
    return node.broadcast(a[:-2], b[:-2], 0, second) + a[-2:-1] + (b[-1:] if len(b) > 1 else ())


@shape_rule("MatMul")
@shape_rule("GemmFastGelu", domain=MICROSOFT)
def matmul(node: ShapeContext, second: int = 1) -> Fact:
    return tensor(matrix_product(node, node.shape(0), node.shape(second), second))


@shape_rule("Gemm")
def gemm(node: ShapeContext, second: int = 1, bias: int = 2) -> Fact:
    a, b = node.shape(0, rank=None if node.version >= 29 else 2), node.shape(second, rank=2)
    a = (*a[:-2], *a[-2:][::-1]) if node.attribute("transA") else a
    shape = matrix_product(node, a, b[::-1] if node.attribute("transB") else b, second)
    node.expect_broadcast(bias, shape)
    return tensor(shape)


@shape_rule("FusedGemm", domain=MICROSOFT)
def fused_gemm(node: ShapeContext) -> Fact:
    fused_activation(node)
    return gemm(node)


@shape_rule("GroupedMatMul")
def grouped_matmul(node: ShapeContext) -> Fact:
    groups, *matrix = node.shape(1, rank=3)
    inner, outer = matrix[::-1] if node.attribute("transB") else matrix
    rows, chosen = node.expect(2, node.expect(0, None, inner)[0], None)
    node.expect(3, groups, outer)
    node.expect_within(2, dims.multiply(groups, -1), dims.subtract(groups, 1))
    return tensor([rows, chosen, outer])


Label = str | int  # of an axis in Einsum: a letter, or a place in the ellipsis, counted from its end


def einsum_labels(node: NodeView, ranks: Sequence[int]) -> tuple[list[list[Label]], list[Label]]:
    """Of the axes of each input, and of the output."""
    equation = node.string("equation").replace(" ", "")
    left, arrow, right = equation.partition("->")
    terms = left.split(",")

    def fault(clause: str) -> ConflictError:
        return node.refuse("equation", f"the equation {quoted(equation)} {clause}.")

    def labels(term: str, rank: int) -> list[Label]:
        head, dots, tail = term.partition("...")
        if not re.fullmatch("[A-Za-z]*", head + tail):
            raise fault(f"has the term {quoted(term)}, where only letters and one ellipsis can stand")
        return [*head, *range(len(head + tail) - rank if dots else 0, 0), *tail]

    if len(terms) != len(ranks):
        raise fault(f"has {count(len(terms), 'term')} for {count(len(ranks), 'input')}")
    inputs = list(map(labels, terms, ranks))
    for position, (term, rank) in enumerate(zip(terms, ranks, strict=True)):
        if len(inputs[position]) != rank:
            raise fault(f"has the term {quoted(term)} for input {position}, which has rank {rank}")
    used = [label for each in inputs for label in each]
    hidden = len({label for label in used if isinstance(label, int)})
    if not arrow:
        right = "..." + "".join(sorted(each for each in used if isinstance(each, str) and used.count(each) == 1))
    output = labels(right, len(right.replace("...", "")) + hidden)
    if len(set(output).intersection(used)) != len(output):
        raise fault("has a letter in its output twice, or one that no input has")
    if hidden and "..." not in right:
        raise fault("has no ellipsis in its output")
    return inputs, output


@shape_rule("Einsum")
def einsum(node: ShapeContext) -> Fact:
    shapes = [node.shape(position) for position in range(len(node.inputs))]
    inputs, output = einsum_labels(node, [len(shape) for shape in shapes])
    sizes: dict[Label, Dim] = {}
    for position, (labels, shape) in enumerate(zip(inputs, shapes, strict=True)):
        own = dict(zip(labels, shape, strict=True))
        for label, size in zip(labels, shape, strict=True):  # a diagonal is not broadcast
            own[label] = node.same(own[label], size, position)
        for label, size in own.items():
            meeting = [k for k in range(position + 1) if label in inputs[k]]
            (sizes[label],) = node.broadcast((sizes.get(label, 1),), (size,), *meeting)
    return tensor(sizes[label] for label in output)


@shape_rule("FusedMatMul TransposeMatMul", domain=MICROSOFT)
def fused_matmul(node: ShapeContext) -> Fact:
    def arranged(shape: Shape, side: str) -> Shape:
        if node.attribute(f"transBatch{side}") and len(shape) > 2:
            shape = (*shape[1:-1], shape[0], shape[-1])
        return (*shape[:-2], shape[-1], shape[-2]) if node.attribute(f"trans{side}") and len(shape) > 1 else shape

    return tensor(matrix_product(node, arranged(node.shape(0), "A"), arranged(node.shape(1), "B")))


shape_rule("Inverse MoE QMoE", domain=MICROSOFT)(same_shape)
