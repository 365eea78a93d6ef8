"""The shapes of matrix products."""

from onnxlens.core.graph.types import Shape, shape_text
from onnxlens.core.operators.facts import Fact, tensor
from onnxlens.core.operators.node_view import ConflictError
from onnxlens.core.operators.record import MICROSOFT
from onnxlens.core.operators.shape_context import ShapeContext, same_shape, shape_rule


def matrix_product(node: ShapeContext, a: Shape, b: Shape, second: int = 1) -> Shape:
    if not (a and b):
        raise ConflictError(f"its inputs {node.label(0)} and {node.label(second)} cannot be scalars.")
    node.same(a[-1], b[-2:][0], 0, second)
    return node.broadcast(a[:-2], b[:-2], 0, second) + a[-2:-1] + (b[-1:] if len(b) > 1 else ())


@shape_rule("MatMul")
@shape_rule("GemmFastGelu", domain=MICROSOFT)
def matmul(node: ShapeContext, second: int = 1) -> Fact:
    return tensor(matrix_product(node, node.shape(0), node.shape(second), second))


@shape_rule("Gemm", since=7)
@shape_rule("FusedGemm", domain=MICROSOFT)
def gemm(node: ShapeContext, second: int = 1, bias: int = 2) -> Fact:
    a, b = node.shape(0, rank=None if node.version >= 29 else 2), node.shape(second, rank=2)
    a = (*a[:-2], *a[-2:][::-1]) if node.attribute("transA") else a
    shape = matrix_product(node, a, b[::-1] if node.attribute("transB") else b, second)
    added = node.known_shape(bias) or () if node.has(bias) else ()
    if len(added) > len(shape) or any(
        isinstance(x, int) and isinstance(y, int) and x not in (1, y)
        for x, y in zip(added[::-1], shape[::-1], strict=False)
    ):
        raise ConflictError(f"its input {node.label(bias)} cannot be added to the product {shape_text(shape)}.")
    return tensor(shape)


@shape_rule("FusedMatMul TransposeMatMul", domain=MICROSOFT)
def fused_matmul(node: ShapeContext) -> Fact:
    def arranged(shape: Shape, side: str) -> Shape:
        if node.attribute(f"transBatch{side}") and len(shape) > 2:
            shape = (*shape[1:-1], shape[0], shape[-1])
        return (*shape[:-2], shape[-1], shape[-2]) if node.attribute(f"trans{side}") and len(shape) > 1 else shape

    return tensor(matrix_product(node, arranged(node.shape(0), "A"), arranged(node.shape(1), "B")))


shape_rule("Inverse MoE QMoE", domain=MICROSOFT)(same_shape)
