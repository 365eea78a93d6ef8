"""The attributes of classical models, read and checked once for both the kernels and the shape rules.

They can hold millions of numbers, too many for checked kernels to read again for each batch.
"""

import math
from collections.abc import Sized
from typing import Any

import numpy as np

from onnxlens.core.graph.elements import Array
from onnxlens.core.graph.types import Dim, Shape, shape_text
from onnxlens.core.operators.node_view import ConflictError, NodeView
from onnxlens.core.operators.shape_context import require_rank_in
from onnxlens.core.wording import count

MODES = ("BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ", "BRANCH_MEMBER", "LEAF")
MEMBER, LEAF = 6, 7  # the places in MODES are TreeEnsemble's codes
_TESTS = (np.less_equal, np.less, np.greater_equal, np.greater, np.equal, np.not_equal)  # in the order of MODES
_SIDES = ("true", "false")


def floats(node: NodeView, name: str) -> Array:
    """An attribute that may be a list of floats, or a tensor of doubles."""
    return np.ravel(node.tensor(f"{name}_as_tensor", np.array(node.numbers(name, ()), np.float32)))


def listed(node: NodeView, *names: str) -> Array:
    """The one of these attributes that the node fills, as an array. A name's last word tells its type."""
    found = []
    for name in names:
        values: Any
        if name.endswith("tensor"):
            values = node.tensor(name, ())
        elif "string" in name:
            values = np.array(node.strings(name, ()), object)
        elif "int" in name:
            values = np.array(node.integers(name, ()), np.int64)
        else:
            values = floats(node, name)
        if np.size(values):
            found.append(values.ravel())
    if len(found) != 1:
        subject = f"exactly one of the attributes {', '.join(names)}" if names[1:] else f"attribute {names[0]}"
        raise node.refuse(names[0], f"{subject} must have values.")
    only: Array = found[0]
    return only


def only_listed(node: NodeView, *names: str) -> Array:
    """As `listed`, where the others must not even be there and empty."""
    if len(given := [name for name in names if node.has(name)]) > 1:
        raise node.refuse(given[1], f"it has both {given[0]} and {given[1]}, and may have only one of them.")
    return listed(node, *names)


def labels_of(node: NodeView) -> Array:
    integers = "classlabels_ints" if node.op_type in ("LinearClassifier", "SVMClassifier") else "classlabels_int64s"
    return listed(node, "classlabels_strings", integers)


def require_length(node: NodeView, name: str, values: Sized, *lengths: int) -> None:
    if len(values) not in lengths:
        needed = " or ".join(map(str, dict.fromkeys(lengths)))
        raise node.refuse(name, f"attribute {name} has {count(len(values), 'value')}, and must have {needed}.")


def _matrix(node: NodeView, name: str, rows: int) -> Array:
    values = listed(node, name)
    if not rows or len(values) % rows:
        raise node.refuse(name, f"attribute {name} has {count(len(values), 'value')}, which do not make {rows} rows.")
    return values.reshape(rows, -1)


def mappings(node: NodeView) -> list[tuple[Array, Array]]:
    """The keys and values of a LabelEncoder or CategoryMapper. The older ones map both ways."""
    if node.version >= 2:
        kinds = ("strings", "int64s", "floats", "tensor")
        keys, values = (only_listed(node, *(f"{side}_{kind}" for kind in kinds)) for side in ("keys", "values"))
    elif node.op_type == "CategoryMapper":
        keys, values = listed(node, "cats_strings"), listed(node, "cats_int64s")
    else:
        values = np.arange(len(keys := listed(node, "classes_strings")), dtype=np.int64)
    if len(keys) != len(values):
        raise ConflictError(f"it has {count(len(keys), 'key')} and {count(len(values), 'value')}.")
    return [(keys, values), (values, keys)][: 1 + (node.version < 2)]


class Model:
    """It takes a row of features, or a matrix of them, and gives so many scores for each row."""

    features: int
    scores: int
    takes_more = False  # features that it never looks at

    def __init__(self, node: NodeView) -> None:
        self.labels = labels_of(node) if node.op_type.endswith("Classifier") else np.zeros(0)

    def rows_in(self, shape: Shape) -> Dim:
        require_rank_in(shape, 1, 2)
        if isinstance(given := shape[-1], int) and (
            given < self.features if self.takes_more else given != self.features
        ):
            needed = f"{'at least ' * self.takes_more}{count(self.features, 'feature')}"
            raise ConflictError(f"its input {shape_text(shape)} must have {needed} in each row.")
        return shape[0] if len(shape) == 2 else 1


class Linear(Model):
    def __init__(self, node: NodeView) -> None:
        super().__init__(node)
        self.intercepts, classes = floats(node, "intercepts"), len(self.labels)
        rows = (len(self.intercepts) or classes) if classes else node.integer("targets", minimum=1)
        self.is_binary = (rows, classes) == (1, 2)  # one score stands for the second class
        self.weights, self.scores = _matrix(node, "coefficients", rows), classes or rows
        require_length(node, "intercepts", self.intercepts, 0, 1 if self.is_binary else self.scores)
        self.features = self.weights.shape[1]


class SupportVectors(Model):
    """With no support vectors, it is a linear model."""

    def __init__(self, node: NodeView) -> None:
        super().__init__(node)
        classes, self.rho = len(self.labels), listed(node, "rho")
        self.parameters = node.numbers("kernel_params", []) or [0.0] * 3
        require_length(node, "kernel_params", self.parameters, 3)
        self.slopes, self.offsets = floats(node, "prob_a"), floats(node, "prob_b")
        if classes:
            self.sizes = node.integers("vectors_per_class", list[int](), minimum=0)
        else:
            self.sizes, self.one_class = [node.integer("n_supports", minimum=0)], node.flag("one_class")
        supports, pairs, self.scores = sum(self.sizes), math.comb(classes, 2), classes or 1
        node.ignore("support_vectors")
        self.vectors = _matrix(node, "support_vectors", supports) if supports else None
        self.weights = _matrix(node, "coefficients", classes - 1 if supports and classes else self.scores)
        self.features = (self.weights if self.vectors is None else self.vectors).shape[1]
        if supports:
            require_length(node, "coefficients", self.weights.ravel(), len(self.weights) * supports)
        if supports and classes:
            require_length(node, "vectors_per_class", self.sizes, classes)
            require_length(node, "rho", self.rho, pairs)
            require_length(node, "prob_a", self.slopes, 0, pairs)
            require_length(node, "prob_b", self.offsets, len(self.slopes))
            self.scores = classes if self.slopes.size else max(pairs, 2)


class Trees(Model):
    """Arrays with one entry for each node, and the votes: which leaf adds which weight to which score."""

    takes_more = True

    def __init__(self, node: NodeView) -> None:
        super().__init__(node)
        node.ignore("nodes_hitrates", "nodes_hitrates_as_tensor")
        self._node, self.members = node, dict[int, Array]()
        if node.op_type == "TreeEnsemble":
            self.scores = node.integer("n_targets", max([0, *node.integers("leaf_targetids")]) + 1, minimum=1)
            self._read_by_place()
        else:
            self.scores = len(self.labels) or node.integer("n_targets", minimum=1)
            self._read_by_id("class" if len(self.labels) else "target")
        self.base = floats(node, "base_values")
        require_length(node, "base_values", self.base, 0, 1 if len(self.labels) == 2 else self.scores, self.scores)
        is_branch = self.modes[: len(self.splits)] != LEAF
        self.columns = self._indices("nodes_featureids", len(is_branch), used=is_branch)
        self.features = int(self.columns[is_branch].max(initial=-1)) + 1
        flags = node.integers("nodes_missing_value_tracks_true", None) or [0] * len(is_branch)
        require_length(node, "nodes_missing_value_tracks_true", flags, len(is_branch))
        self.missing_is_true = np.array(flags) == 1
        self._refuse_cycles()

    def passes(self, nodes: Array, values: Array) -> Array:
        """For each of these branches, whether its feature's value takes the true side."""
        modes = self.modes[nodes]
        passed: Array = np.isnan(values) & self.missing_is_true[nodes]
        for mode, test in enumerate(_TESTS):
            if (chosen := modes == mode).any():
                passed |= chosen & test(values, self.splits[nodes])
        for node in np.unique(nodes[modes == MEMBER]):
            passed |= (nodes == node) & np.isin(values, self.members[node])
        return passed

    def _indices(self, name: str, length: int, bound: Any = math.inf, used: Any = True) -> Array:
        """So many integers, of which those that are used are from 0 to below the bound."""
        values = np.array(self._node.integers(name), np.int64)
        require_length(self._node, name, values, length)
        if (wrong := values[used & ((values < 0) | (values >= bound))]).size:
            raise self._node.refuse(name, f"attribute {name} holds {wrong[0]}, which is out of range.")
        return values

    def _read_by_id(self, prefix: str) -> None:
        node, codes = self._node, {name: code for code, name in enumerate(MODES) if code != MEMBER}
        names: list[str] = node.strings("nodes_modes")
        if unknown := set(names) - set(codes):
            raise node.refuse("nodes_modes", f"attribute nodes_modes has {min(unknown)!r}, which is not supported.")
        self.modes, self.splits = np.array([codes[name] for name in names]), listed(node, "nodes_values")
        self.weights = listed(node, f"{prefix}_weights")
        require_length(node, "nodes_values", self.splits, len(names))

        def ids(name: str, length: int = len(names)) -> Array:
            return self._indices(name, length, used=False)

        trees = ids("nodes_treeids")
        keys = (trees << 32) + ids("nodes_nodeids")
        order = keys.argsort()
        if (np.diff(keys[order]) == 0).any():
            raise node.refuse("nodes_nodeids", "attribute nodes_nodeids names a node twice in one tree.")

        def located(name: str, owners: Array, used: Any = True) -> Array:
            wanted = (owners << 32) + ids(name, len(owners))
            places: Array = order.take(keys.searchsorted(wanted, sorter=order), mode="clip")
            if (used & (keys[places] != wanted)).any():
                raise node.refuse(name, f"attribute {name} names a node that its tree lacks.")
            return places

        self.roots = np.unique(trees, return_index=True)[1]
        self.if_true, self.if_false = (located(f"nodes_{side}nodeids", trees, self.modes != LEAF) for side in _SIDES)
        self.leaves = located(f"{prefix}_nodeids", ids(f"{prefix}_treeids", len(self.weights)))
        self.targets = self._indices(f"{prefix}_ids", len(self.weights), self.scores)

    def _read_by_place(self) -> None:
        """TreeEnsemble lists its leaves apart. Here they follow the branches."""
        node = self._node
        modes, self.splits, self.weights = (
            node.tensor(name).ravel() for name in ("nodes_modes", "nodes_splits", "leaf_weights")
        )
        branches, leaves = len(modes), len(self.weights)
        if (modes > MEMBER).any():
            raise node.refuse("nodes_modes", f"attribute nodes_modes has {modes.max()}, which is not supported.")
        require_length(node, "nodes_splits", self.splits, branches)

        def children(side: str) -> Array:
            is_leaf = self._indices(f"nodes_{side}leafs", branches, 2)
            places = self._indices(f"nodes_{side}nodeids", branches, np.where(is_leaf, leaves, branches))
            return np.where(is_leaf, places + branches, places)

        self.modes, self.leaves = np.append(modes, [LEAF] * leaves), branches + np.arange(leaves)
        self.roots = self._indices("tree_roots", len(node.integers("tree_roots")) or 1, branches)
        self.if_true, self.if_false = map(children, _SIDES)
        self.targets = self._indices("leaf_targetids", leaves, self.scores)
        sets = node.tensor("membership_values", np.zeros(0)).ravel()  # each ends with a NaN
        ends = np.flatnonzero(np.isnan(sets))
        self.members = dict(zip(np.flatnonzero(modes == MEMBER).tolist(), np.split(sets, ends), strict=False))
        if len(self.members) < (modes == MEMBER).sum():
            raise node.refuse("membership_values", "attribute membership_values needs a set for each such node.")

    def _refuse_cycles(self) -> None:
        """Takes away the branches that none points to, level by level. Those of a cycle are left."""
        level = np.flatnonzero(self.modes != LEAF)
        parents = np.bincount(np.append(self.if_true[level], self.if_false[level]), minlength=len(self.modes))
        while (level := level[(parents[level] == 0) & (self.modes[level] != LEAF)]).size:
            level, times = np.unique(np.append(self.if_true[level], self.if_false[level]), return_counts=True)
            parents[level] -= times
        if parents.any():
            raise self._node.refuse("nodes_truenodeids", "one of its trees has a cycle.")
