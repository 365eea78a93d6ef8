"""How these operators move between opsets."""

from onnxlens.core.operators.opset_rewriter import BlockedError, OpsetRewriter, downgrade, upgrade
from onnxlens.core.operators.record import ML

_LIST_KINDS = {"object": "string", "int64": "int64", "float32": "float"}


@upgrade("LabelEncoder", domain=ML, at=2)
def state_both_sides(node: OpsetRewriter) -> None:
    """The input's type used to choose the direction."""
    classes = node.pop("classes_strings", [])
    texts, numbers = ("keys", "values") if node.input_dtype().kind == "O" else ("values", "keys")
    node.set(f"{texts}_strings", classes)
    node.set(f"{numbers}_int64s", list(range(len(classes))))


@downgrade("LabelEncoder", domain=ML, at=4)
def labels_as_lists(node: OpsetRewriter) -> None:
    for side in ("keys", "values", "default"):
        if (array := node.pop(f"{side}_tensor")) is not None:
            if not (kind := _LIST_KINDS.get(array.dtype.name)):
                raise BlockedError(f"its {side} cannot be {array.dtype} there")
            node.set(*((f"default_{kind}", array.item()) if side == "default" else (f"{side}_{kind}s", array.tolist())))


@downgrade("TreeEnsembleClassifier TreeEnsembleRegressor", domain=ML, at=3)
def numbers_as_lists(node: OpsetRewriter) -> None:
    for name in ("base_values", "nodes_values", "nodes_hitrates", "class_weights", "target_weights"):
        if (array := node.pop(f"{name}_as_tensor")) is not None and array.size:
            if (array.astype("float32") != array).any():
                raise BlockedError(f"its {name} need float64, and are float32 there")
            node.set(name, array.reshape(-1).tolist())
