"""The tree ensembles of ai.onnx.ml. All rows descend all trees together, one level at a time."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from onnxlens.core.graph.elements import Array
from onnxlens.core.operators.families.classical.feature_kernels import listed
from onnxlens.core.operators.families.classical.linear_kernels import TRANSFORMS, rows_of
from onnxlens.core.operators.families.kernel_helpers import FLOAT32, wide
from onnxlens.core.operators.kernel import Compute, KernelNode, builtin
from onnxlens.core.operators.memory import require_room
from onnxlens.core.operators.record import ML

_TESTS = {  # in the order of TreeEnsemble's codes
    "BRANCH_LEQ": np.less_equal,
    "BRANCH_LT": np.less,
    "BRANCH_GTE": np.greater_equal,
    "BRANCH_GT": np.greater,
    "BRANCH_EQ": np.equal,
    "BRANCH_NEQ": np.not_equal,
}
_MODES = [*_TESTS, "BRANCH_MEMBER", "LEAF"]
_MEMBER, _LEAF = 6, 7
_AGGREGATES = ("AVERAGE", "SUM", "MIN", "MAX")


@dataclass(frozen=True, slots=True)
class _Forest:
    """Arrays with one entry for each node, leaves included."""

    roots: Array
    modes: Array
    features: Array
    splits: Array
    if_true: Array
    if_false: Array
    missing_is_true: Array
    members: dict[int, Array]
    weights: Array  # [nodes, targets], with NaN where a node says nothing of a target

    def _passes(self, nodes: Array, values: Array) -> Array:
        modes, passed = self.modes[nodes], np.isnan(values) & self.missing_is_true[nodes]
        for mode, test in enumerate(_TESTS.values()):
            if (chosen := modes == mode).any():
                passed |= chosen & test(values, self.splits[nodes])
        for node in np.unique(nodes[modes == _MEMBER]):
            passed |= (nodes == node) & np.isin(values, self.members[node])
        return passed

    def predict(self, rows: Array, aggregate: str) -> Array:
        """[rows, targets], with NaN where no tree says anything."""
        require_room((len(rows), len(self.roots), self.weights.shape[1] + 4), 16)
        places = np.tile(self.roots, len(rows))
        moving = np.flatnonzero(self.modes[places] != _LEAF)
        for _ in self.modes:
            if not moving.size:
                break
            nodes = places[moving]
            passed = self._passes(nodes, rows[moving // len(self.roots), self.features[nodes]])
            places[moving] = np.where(passed, self.if_true[nodes], self.if_false[nodes])
            moving = moving[self.modes[places[moving]] != _LEAF]
        if moving.size:
            raise ValueError("a tree has a cycle")
        votes = self.weights[places.reshape(len(rows), len(self.roots))]
        if aggregate in ("MIN", "MAX"):
            return np.asarray((np.fmin if aggregate == "MIN" else np.fmax).reduce(votes, 1))
        total = np.where(np.isnan(votes).all(1), np.nan, np.nansum(votes, 1))
        return total / len(self.roots) if aggregate == "AVERAGE" else total


def _weight_table(nodes: int, targets: int, leaves: Any, columns: Any, weights: Array) -> Array:
    require_room((nodes, targets), 8)
    table = np.full((nodes, targets), np.nan)
    table[leaves, columns] = 0
    np.add.at(table, (leaves, columns), weights)
    return table


def _missing_is_true(node: KernelNode, length: int) -> Array:
    return np.array(node.integers("nodes_missing_value_tracks_true", None) or [0] * length, bool)


def _numbers(node: KernelNode, name: str) -> Array:
    """An attribute that may be a list of floats, or a tensor of doubles."""
    return np.ravel(node.tensor(f"{name}_as_tensor", np.array(node.numbers(name, ()), FLOAT32)))


def _forest_by_ids(node: KernelNode, prefix: str, targets: int) -> _Forest:
    node.ignore("nodes_hitrates", "nodes_hitrates_as_tensor")
    trees: list[int] = node.integers("nodes_treeids")
    places = {key: place for place, key in enumerate(zip(trees, node.integers("nodes_nodeids"), strict=True))}
    names: list[str] = node.strings("nodes_modes")
    if unknown := set(names) - {*_TESTS, "LEAF"}:
        raise ValueError(f"attribute 'nodes_modes' has {min(unknown)!r}, which is not supported")

    def located(name: str, owners: list[int], kinds: list[str]) -> Array:
        keys = zip(owners, node.integers(name), kinds, strict=True)
        found = np.array([0 if kind == "LEAF" else places.get((tree, each), -1) for tree, each, kind in keys], np.intp)
        if (found < 0).any():
            raise ValueError(f"attribute '{name}' names a node that its tree lacks")
        return found

    owners: list[int] = node.integers(f"{prefix}_treeids")
    leaves = located(f"{prefix}_nodeids", owners, [""] * len(owners))
    columns: list[int] = node.integers(f"{prefix}_ids", minimum=0)
    return _Forest(
        np.unique(trees, return_index=True)[1],
        np.array([_MODES.index(name) for name in names]),
        np.array(node.integers("nodes_featureids")),
        _numbers(node, "nodes_values"),
        located("nodes_truenodeids", trees, names),
        located("nodes_falsenodeids", trees, names),
        _missing_is_true(node, len(trees)),
        {},
        _weight_table(len(trees), targets, leaves, columns, _numbers(node, f"{prefix}_weights")),
    )


def _or_zero(scores: Array) -> Array:
    return np.where(np.isnan(scores), 0, scores)


@builtin("TreeEnsembleRegressor", domain=ML)
def tree_regressor(node: KernelNode) -> Compute:
    forest, base = _forest_by_ids(node, "target", node.integer("n_targets", minimum=1)), _numbers(node, "base_values")
    aggregate, transform = (
        node.choice("aggregate_function", _AGGREGATES),
        TRANSFORMS[node.choice("post_transform", TRANSFORMS)],
    )
    return lambda x: transform(_or_zero(forest.predict(rows_of(x), aggregate)) + (base if base.size else 0)).astype(
        FLOAT32
    )


@builtin("TreeEnsembleClassifier", domain=ML)
def tree_classifier(node: KernelNode) -> Compute:
    labels, transform = (
        listed(node, "classlabels_strings", "classlabels_int64s"),
        node.choice("post_transform", TRANSFORMS),
    )
    forest, base = _forest_by_ids(node, "class", len(labels)), _numbers(node, "base_values")
    scored = np.flatnonzero(~np.isnan(forest.weights).all(0))
    binary = len(labels) == 2 and len(scored) == 1  # one score stands for the second class
    probabilities = not (forest.weights < 0).any()

    def compute(x: Array) -> tuple[Array, Array]:
        scores = forest.predict(rows_of(x), "SUM")
        if binary:
            score = _or_zero(scores[:, scored]) + (base[-1] if base.size else 0)
            winners = (score[:, 0] > (0.5 if probabilities else 0)).astype(np.intp)
            scores = np.hstack([1 - score if probabilities and transform != "LOGISTIC" else -score, score])
        else:
            scores = _or_zero(scores) + base if base.size else scores
            winners, scores = np.where(np.isnan(scores), -np.inf, scores).argmax(1), _or_zero(scores)
        return labels[winners], TRANSFORMS[transform](scores).astype(FLOAT32)

    return compute


@builtin("TreeEnsemble", domain=ML)
def tree_ensemble(node: KernelNode) -> Compute:
    node.ignore("nodes_hitrates")
    aggregate = _AGGREGATES[node.choice("aggregate_function", range(len(_AGGREGATES)))]
    transform = list(TRANSFORMS.values())[node.choice("post_transform", range(len(TRANSFORMS)))]
    modes: Array = node.tensor("nodes_modes")
    weights = wide(node.tensor("leaf_weights"))
    if (modes > _MEMBER).any():
        raise ValueError(f"attribute 'nodes_modes' has {modes.max()}, which is not supported")
    branches, leaves = len(modes), len(modes) + np.arange(len(weights))
    sets = wide(node.tensor("membership_values", np.zeros(0)))  # each ends with a NaN
    members = dict(zip(np.flatnonzero(modes == _MEMBER), np.split(sets, np.flatnonzero(np.isnan(sets))), strict=False))
    columns: list[int] = node.integers("leaf_targetids", minimum=0)
    forest = _Forest(
        np.array(node.integers("tree_roots", minimum=0)),
        np.append(modes, [_LEAF] * len(weights)),
        np.array(node.integers("nodes_featureids", minimum=0)),
        wide(node.tensor("nodes_splits")),
        np.array(node.integers("nodes_truenodeids")) + branches * np.array(node.integers("nodes_trueleafs")),
        np.array(node.integers("nodes_falsenodeids")) + branches * np.array(node.integers("nodes_falseleafs")),
        _missing_is_true(node, branches),
        members,
        _weight_table(branches + len(weights), node.integer("n_targets", max(columns) + 1), leaves, columns, weights),
    )
    return lambda x: transform(_or_zero(forest.predict(rows_of(x), aggregate))).astype(x.dtype)
