"""Casts, which carry known sizes along."""

from onnxlens.core.graph.elements import find_element
from onnxlens.core.operators.facts import Fact
from onnxlens.core.operators.families.arithmetic.shapes import mapped
from onnxlens.core.operators.shape_context import ShapeContext, shape_rule


@shape_rule("Cast")
def cast(node: ShapeContext) -> Fact:
    element = find_element(node.attribute("to"))  # a name before opset 6, and a code since
    return mapped(node, lambda item: item, element.code if element else 0)


@shape_rule("CastLike")
def cast_like(node: ShapeContext) -> Fact:
    return mapped(node, lambda item: item, node.element(1))
