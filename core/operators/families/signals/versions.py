"""How these operators move between opsets."""

import numpy as np

from onnxlens.core.operators.opset_rewriter import BlockedError, OpsetRewriter, downgrade, upgrade

_HAMMING = {"alpha": 25 / 46, "beta": 21 / 46}  # the only window until opset 29, whose default is another


@upgrade("HammingWindow", at=29)
def state_coefficients(node: OpsetRewriter) -> None:
    for name, value in _HAMMING.items():
        node.set(name, value)


@downgrade("HammingWindow", at=29)
def drop_coefficients(node: OpsetRewriter) -> None:
    """A window with others is Hann's, scaled and shifted."""
    given = {name: node.pop(name) for name in _HAMMING}
    if all(abs(given[name] - value) <= 1e-6 for name, value in _HAMMING.items()):
        return
    if (dtype := node.dtype("output_datatype")).kind in "iu":
        raise BlockedError("its alpha and beta must be 25/46 and 21/46 there")
    node.rename("HannWindow")
    node.after("Add", np.array(given["alpha"] - given["beta"], dtype))
    node.after("Mul", np.array(2 * given["beta"], dtype))


@upgrade("DFT", at=20)
def dft_up(node: OpsetRewriter) -> None:
    node.feed(2, np.array(node.pop("axis"), np.int64), "axis")


@downgrade("DFT", at=20)
def dft_down(node: OpsetRewriter) -> None:
    node.set("axis", (int(node.fixed(2).item()) if node.input(2) else -2) % node.rank())
    node.keep_inputs(0, 1)
