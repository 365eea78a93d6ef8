"""How these operators move between opsets."""

from onnxlens.core.operators.opset_rewriter import BlockedError, OpsetRewriter, downgrade, upgrade


@upgrade("LpPool GlobalLpPool", at=2)
def whole_power(node: OpsetRewriter) -> None:
    if not float(power := node.attribute("p")).is_integer():
        raise BlockedError("its p is not a whole number")
    node.set("p", int(power))


@downgrade("MaxPool", at=10)
@downgrade("LpPool", at=18)
@downgrade("AveragePool", at=19)
def drop_plain_dilations(node: OpsetRewriter) -> None:
    if set(node.attribute("dilations", [])) <= {1}:
        node.drop("dilations")
