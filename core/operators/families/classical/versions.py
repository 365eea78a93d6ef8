"""How these operators move between opsets."""

import numpy as np

from onnxlens.core.operators.families.classical.models import LEAF, Trees, mappings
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


@upgrade("TreeEnsembleRegressor", domain=ML, at=5)
def list_leaves_apart(node: OpsetRewriter) -> None:
    """A leaf has one vote there. So a sum gets a copy of the trees for each target, and a leaf for each base value."""
    trees, aggregate = Trees(node), node.attribute("aggregate_function")
    if (transform := node.attribute("post_transform")) not in _TRANSFORM_CODES:
        raise BlockedError(f"ONNX and ONNX Runtime share no code for its post_transform {transform} there")
    numbers = np.concatenate([trees.splits, trees.weights, trees.base])
    if node.input_dtype() != np.float32 or node.rank() != 2 or (numbers.astype(np.float32) != numbers).any():
        raise BlockedError("its input has to be a float32 matrix there, and its own numbers float32")
    extra = len(trees.base)
    modes, splits, columns, missing, if_true, if_false = (
        np.pad(each, (0, extra))
        for each in (trees.modes, trees.splits, trees.columns, trees.missing_is_true, trees.if_true, trees.if_false)
    )
    added = np.arange(len(trees.modes), len(modes))
    modes[added] = LEAF
    is_leaf, roots, voters = modes == LEAF, np.append(trees.roots, added), np.append(trees.leaves, added)
    is_single = np.array_equal(np.sort(voters), np.flatnonzero(is_leaf))
    if aggregate != "SUM" and (extra or not is_single):
        raise BlockedError(f"its {aggregate} allows no base values there, and needs one vote from each leaf")
    copies, aims = np.arange(1 if is_single else trees.scores)[:, None], np.append(trees.targets, np.arange(extra))
    weights = np.zeros((len(copies), len(modes)), np.float32)
    targets, voted = np.repeat(copies, len(modes), 1), (aims * (not is_single), voters)
    np.add.at(weights, voted, np.append(trees.weights, trees.base))
    targets[voted] = aims
    kept = np.union1d(np.flatnonzero(~is_leaf), roots)  # a tree that is one leaf gets a branch with it on both sides
    as_leaf, as_branch = (
        is_leaf.cumsum() - 1 + copies * is_leaf.sum(),
        kept.searchsorted(range(len(modes))) + copies * len(kept),
    )
    lists = {"tree_roots": as_branch[:, roots], "leaf_targetids": targets[:, is_leaf]}
    each_copy = np.tile(kept, len(copies))
    lists |= {
        "nodes_featureids": (columns * ~is_leaf)[each_copy],
        "nodes_missing_value_tracks_true": missing[each_copy],
    }
    for side, children in (("true", if_true), ("false", if_false)):
        ends = np.where(is_leaf[kept], kept, children[kept])
        lists[f"nodes_{side}leafs"] = np.tile(is_leaf[ends], len(copies))
        lists[f"nodes_{side}nodeids"] = np.where(is_leaf, as_leaf, as_branch)[:, ends]
    node.become(
        "TreeEnsemble",
        node.input(0),
        n_targets=trees.scores,
        aggregate_function=("AVERAGE", "SUM", "MIN", "MAX").index(aggregate),
        post_transform=_TRANSFORM_CODES[transform],
        nodes_modes=(modes * ~is_leaf)[each_copy].astype(np.uint8),
        nodes_splits=splits[each_copy].astype(np.float32),
        leaf_weights=weights[:, is_leaf].ravel(),
        **{name: each.astype(np.int64).ravel().tolist() for name, each in lists.items()},
    )
