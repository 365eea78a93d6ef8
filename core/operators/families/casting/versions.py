"""How these operators move between opsets."""

from contextlib import suppress

from onnx import TensorProto

from onnxlens.core.graph.elements import element_named
from onnxlens.core.operators.families.version_helpers import is_float8
from onnxlens.core.operators.node_view import UndecidedError
from onnxlens.core.operators.opset_rewriter import OpsetRewriter, downgrade, expand_if, upgrade

_WITHOUT_INFINITY = (TensorProto.FLOAT8E4M3FNUZ, TensorProto.FLOAT8E5M2FNUZ)


@upgrade("Cast", at=6)
def number_type(node: OpsetRewriter) -> None:
    if element := element_named(str(node.attribute("to"))):
        node.set("to", element.code)


@downgrade("Cast", at=24)
@downgrade("Cast", at=19)
def drop_idle_options(node: OpsetRewriter) -> None:
    """Each matters only for a type that came with it."""
    if node.has("round_mode") and node.attribute("to") != TensorProto.FLOAT8E8M0:
        node.drop("round_mode")
    if node.goal < 19 and node.has("saturate") and not is_float8(node.attribute("to")):
        node.drop("saturate")


@upgrade("Cast", at=24)
@downgrade("Cast", at=24)
def note_infinities(node: OpsetRewriter) -> None:
    with suppress(UndecidedError):  # a function's caller may choose the type
        if node.attribute("to") in _WITHOUT_INFINITY and node.attribute("saturate"):
            node.note("Some Casts to float8 turn an infinity into NaN before opset 24, and saturate from there on.")


expand_if("CastLike", at=19)(lambda node: not node.attribute("saturate"))
expand_if("CastLike", at=24)(lambda node: node.attribute("round_mode") != "up")
