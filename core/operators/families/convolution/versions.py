"""How these operators move between opsets."""

from onnxlens.core.operators.families.version_helpers import fixed_size
from onnxlens.core.operators.opset_rewriter import BlockedError, OpsetRewriter, downgrade, expand_if, upgrade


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


@downgrade("MaxPool AveragePool", at=10)
@downgrade("LpPool", at=18)
def pad_for_last_window(node: OpsetRewriter) -> None:
    """Rounding the output's size up is padding the end until one more window fits."""
    if not node.attribute("ceil_mode") or node.has("dilations") or node.attribute("auto_pad") != "NOTSET":
        return
    kernel = node.integers("kernel_shape")
    pads, rank = node.attribute("pads") or [0] * 2 * len(kernel), len(kernel)
    ends = pads[rank:]
    for k, stride in enumerate(node.attribute("strides") or [1] * rank):
        if stride > 1:
            filled = pads[k] + fixed_size(node, 2 + k)
            slack = filled + ends[k] - kernel[k]
            if slack + (extra := -slack % stride) < filled:  # no window starts in the padding
                ends[k] += extra
    if ends != pads[rank:]:
        if node.attribute("count_include_pad") and any(pads):
            raise BlockedError("it counts its padding, but not what ceil_mode adds to that")
        node.drop("count_include_pad")
        node.set("pads", pads[:rank] + ends)
    node.drop("ceil_mode")


@downgrade("MaxPool", at=8)
def drop_storage_order(node: OpsetRewriter) -> None:
    """It concerns only the indices."""
    node.drop("storage_order")


expand_if("CausalConvWithState", at=29)(lambda node: node.attribute("dilation") != 1)
