"""How these operators move between opsets."""

from onnxlens.core.operators.families.classical.models import mappings
from onnxlens.core.operators.opset_rewriter import BlockedError, OpsetRewriter, downgrade, upgrade
from onnxlens.core.operators.record import ML

_LIST_KINDS = {"object": "string", "int64": "int64", "float32": "float"}
_TRANSFORM_CODES = {"NONE": 0, "SOFTMAX_ZERO": 3, "PROBIT": 4}  # ONNX Runtime swaps the other two


@upgrade("LabelEncoder", domain=ML, at=2)
def state_both_sides(node: OpsetRewriter) -> None:
    """The input's type used to choose the direction."""
    classes = node.pop("classes_strings", [])
    texts, numbers = ("keys", "values") if node.input_dtype().kind == "O" else ("values", "keys")
    node.set(f"{texts}_strings", classes)
    node.set(f"{numbers}_int64s", list(range(len(classes))))


@downgrade("LabelEncoder", domain=ML, at=2)
def map_categories(node: OpsetRewriter) -> None:
    """A LabelEncoder only counts from 0 there, where a CategoryMapper takes any integers."""
    ((keys, values),) = mappings(node)
    if {keys.dtype.kind, values.dtype.kind} != {"O", "i"}:
        raise BlockedError("it can map only between strings and integers there")
    if len(set(keys.tolist())) < len(keys):
        raise BlockedError("it has a key twice, and ONNX does not say which value counts")
    texts, numbers, default = (
        (keys, values, "default_int64") if keys.dtype == object else (values, keys, "default_string")
    )
    options = {"cats_strings": texts.tolist(), "cats_int64s": numbers.tolist(), default: node.attribute(default)}
    node.become("CategoryMapper", node.input(0), **options)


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
