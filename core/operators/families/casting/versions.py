"""How these operators move between opsets."""

from onnxlens.core.graph.elements import element_named
from onnxlens.core.operators.opset_rewriter import OpsetRewriter, upgrade


@upgrade("Cast", at=6)
def number_type(node: OpsetRewriter) -> None:
    if element := element_named(str(node.attribute("to"))):
        node.set("to", element.code)
