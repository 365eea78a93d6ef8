"""How these operators move between opsets."""

from typing import Any

import numpy as np
from onnx import TensorProto

from onnxlens.core.graph.elements import Array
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
    """There a LabelEncoder only counts from 0, and a CategoryMapper maps only between strings and integers.

    So other pairs go by way of the key's place, which is 0 for an unknown one.
    """
    ((keys, values),) = mappings(node)
    if len(np.unique(keys)) < len(keys):
        raise BlockedError("it has a key twice, and ONNX does not say which value counts")
    default = node.attribute(f"default_{_LIST_KINDS[values.dtype.name]}")
    kinds, source = keys.dtype.kind + values.dtype.kind, node.input(0)
    if kinds in ("Oi", "iO"):
        node.become("CategoryMapper", source, **_categories(keys, values, default))
        return
    places = np.arange(1, len(keys) + 1, dtype=np.int64)
    if kinds[0] == "i":
        spelled = places.astype(str).astype(object)
        source, keys = node.before("CategoryMapper", source, **_categories(keys, spelled, "0")), spelled
    if kinds == "ii":
        node.become("CategoryMapper", source, **_categories(keys, values, default))
        return
    if kinds[0] == "f":
        place = _place_among(node, keys)
    else:
        place = node.before("CategoryMapper", source, **_categories(keys, places, 0))
    if kinds == "OO":
        node.become("CategoryMapper", place, **_categories(places, values, default))
    else:
        node.hand_over(node.before("Gather", np.concatenate([np.array([default], values.dtype), values]), place))


def _categories(keys: Array, values: Array, default: str | int) -> dict[str, Any]:
    """A CategoryMapper's attributes."""
    texts, numbers, name = (keys, values, "default_int64") if keys.dtype == object else (values, keys, "default_string")
    return {"cats_strings": texts.tolist(), "cats_int64s": numbers.tolist(), name: default}


def _place_among(node: OpsetRewriter, keys: Array) -> str:
    """Of float keys, from 1. Nothing equals the NaN at place 0, so ArgMax gives that only for an unknown key."""
    last = -1 if node.known_shape() is None else node.rank()  # old opsets count axes only from the front
    column = node.before("Unsqueeze", node.input(0), np.array([last], np.int64))
    equal = node.before("Equal", column, np.insert(keys, 0, np.nan))
    place = node.before("ArgMax", node.before("Cast", equal, to=TensorProto.FLOAT), axis=last, keepdims=0)
    for found in np.flatnonzero(np.isnan(keys)):
        if node.origin.since_version < 4:
            raise BlockedError("it has NaN as a key, which ONNX finds and ONNX Runtime does not")
        place = node.before("Where", node.before("IsNaN", node.input(0)), np.array(found + 1, np.int64), place)
    return place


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
def regress_by_ensemble(node: OpsetRewriter) -> None:
    trees, transform = Trees(node), node.attribute("post_transform")
    aggregate = node.attribute("aggregate_function")
    if transform in _TRANSFORM_CODES:
        options = _ensemble(node, trees, aggregate)
        node.become("TreeEnsemble", node.input(0), post_transform=_TRANSFORM_CODES[transform], **options)
    elif trees.scores == 1:
        raise BlockedError(f"ONNX applies its post_transform {transform} to one target, and ONNX Runtime does not")
    else:
        scores = node.before("TreeEnsemble", node.input(0), **_ensemble(node, trees, aggregate))
        node.hand_over(_squashed(node, scores))


@upgrade("TreeEnsembleClassifier", domain=ML, at=5)
def classify_by_ensemble(node: OpsetRewriter) -> None:
    """The label is that of the first highest score before the transform. A class without a vote cannot win."""
    trees, source, transform = Trees(node), node.input(0), node.attribute("post_transform")
    if trees.scores < 3:
        raise BlockedError(
            "ONNX does not say how the label and scores of fewer than three classes follow from the votes"
        )
    options = _ensemble(node, trees, "SUM")
    scores = ranked = node.before("TreeEnsemble", source, **options)
    if not trees.base.size and not _always_vote(node, trees):
        trees.weights = np.ones_like(trees.weights)
        votes = node.before("TreeEnsemble", source, **_ensemble(node, trees, "SUM"))
        has_votes = node.before("Greater", votes, np.array(0, np.float32))
        ranked = node.before("Where", has_votes, scores, np.array(-np.inf, np.float32))
    label = node.before("Gather", trees.labels, node.before("ArgMax", ranked, axis=1, keepdims=0))
    if transform != "NONE" and node.wants(1):
        if code := _TRANSFORM_CODES.get(transform):
            scores = node.before("TreeEnsemble", source, post_transform=code, **options)
        else:
            scores = _squashed(node, scores)
    node.hand_over(label, scores)


def _always_vote(node: OpsetRewriter, trees: Trees) -> bool:
    """Whether each class has a tree all of whose leaves vote for it."""
    tree_of = np.unique(node.integers("nodes_treeids"), return_inverse=True)[1]
    is_silent = np.repeat((trees.modes == LEAF)[:, None], trees.scores, 1)
    is_silent[trees.leaves, trees.targets] = False
    has_gap = np.zeros((len(trees.roots), trees.scores), bool)
    np.logical_or.at(has_gap, tree_of, is_silent)
    return not has_gap.all(0).any()


def _squashed(node: OpsetRewriter, scores: str) -> str:
    if (transform := node.attribute("post_transform")) not in ("SOFTMAX", "LOGISTIC"):
        raise BlockedError(f"its post_transform {transform} is none that ONNX defines")
    return node.before("Softmax", scores, axis=1) if transform == "SOFTMAX" else node.before("Sigmoid", scores)


def _ensemble(node: OpsetRewriter, trees: Trees, aggregate: str) -> dict[str, Any]:
    """A TreeEnsemble's attributes.

    A leaf has one vote there. So a sum gets a copy of the trees for each target, and a leaf for each base value.
    """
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
    return {
        "n_targets": trees.scores,
        "aggregate_function": ("AVERAGE", "SUM", "MIN", "MAX").index(aggregate),
        "nodes_modes": (modes * ~is_leaf)[each_copy].astype(np.uint8),
        "nodes_splits": splits[each_copy].astype(np.float32),
        "leaf_weights": weights[:, is_leaf].ravel(),
        **{name: each.astype(np.int64).ravel().tolist() for name, each in lists.items()},
    }
