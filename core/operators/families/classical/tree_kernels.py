"""The tree ensembles of ai.onnx.ml. All rows descend all trees together, one level at a time."""

import numpy as np

from onnxlens.core.graph.elements import Array
from onnxlens.core.operators.families.classical.linear_kernels import TRANSFORMS, rows_of
from onnxlens.core.operators.families.classical.models import LEAF, Trees
from onnxlens.core.operators.families.kernel_helpers import FLOAT32
from onnxlens.core.operators.kernel import Compute, KernelNode, builtin
from onnxlens.core.operators.memory import require_room
from onnxlens.core.operators.record import ML

_AGGREGATES = ("AVERAGE", "SUM", "MIN", "MAX")


class _Forest(Trees):
    def __init__(self, node: KernelNode, aggregate: str) -> None:
        super().__init__(node)
        self._aggregate, self._extreme = aggregate, {"MIN": np.fmin, "MAX": np.fmax}.get(aggregate)
        require_room((len(self.modes), self.scores), 8)
        self.votes = np.full((len(self.modes), self.scores), np.nan)  # NaN where a node says nothing of a score
        self.votes[self.leaves, self.targets] = np.nan if self._extreme else 0
        (self._extreme or np.add).at(self.votes, (self.leaves, self.targets), self.weights)

    def predict(self, x: Array) -> Array:
        """[rows, scores], with NaN where no tree says anything."""
        rows = rows_of(self, x)
        require_room((len(rows), len(self.roots), self.scores + 4), 16)
        places = np.tile(self.roots, len(rows))
        moving = np.arange(len(places))
        while (moving := moving[self.modes[places[moving]] != LEAF]).size:
            nodes = places[moving]
            passed = self.passes(nodes, rows[moving // len(self.roots), self.columns[nodes]])
            places[moving] = np.where(passed, self.if_true[nodes], self.if_false[nodes])
        votes = self.votes[places.reshape(len(rows), len(self.roots))]
        if self._extreme:
            return np.asarray(self._extreme.reduce(votes, 1))
        total = np.where(np.isnan(votes).all(1), np.nan, np.nansum(votes, 1))
        return total / len(self.roots) if self._aggregate == "AVERAGE" else total


def _or_zero(scores: Array) -> Array:
    return np.where(np.isnan(scores), 0, scores)


@builtin("TreeEnsembleRegressor", domain=ML)
def tree_regressor(node: KernelNode) -> Compute:
    forest = _Forest(node, node.choice("aggregate_function", _AGGREGATES))
    transform, base = TRANSFORMS[node.choice("post_transform", TRANSFORMS)], forest.base if forest.base.size else 0
    return lambda x: transform(_or_zero(forest.predict(x)) + base).astype(FLOAT32)


@builtin("TreeEnsembleClassifier", domain=ML)
def tree_classifier(node: KernelNode) -> Compute:
    forest, transform = _Forest(node, "SUM"), node.choice("post_transform", TRANSFORMS)
    labels, base, scored = forest.labels, forest.base, np.unique(forest.targets)
    binary = len(labels) == 2 and len(scored) == 1  # one score stands for the second class
    probabilities = not (forest.votes < 0).any()

    def compute(x: Array) -> tuple[Array, Array]:
        scores = forest.predict(x)
        if binary:
            score = _or_zero(scores[:, scored]) + (base[scored % base.size] if base.size else 0)
            winners = (score[:, 0] > (0.5 if probabilities else 0)).astype(np.intp)
            other = 1 - score if probabilities and transform != "LOGISTIC" else -score
            scores = _or_zero(scores) + base if base.size == 2 else np.hstack([other, score])
        else:
            scores = _or_zero(scores) + base if base.size else scores
            winners, scores = np.where(np.isnan(scores), -np.inf, scores).argmax(1), _or_zero(scores)
        return labels[winners], TRANSFORMS[transform](scores).astype(FLOAT32)

    return compute


@builtin("TreeEnsemble", domain=ML)
def tree_ensemble(node: KernelNode) -> Compute:
    forest = _Forest(node, _AGGREGATES[node.choice("aggregate_function", range(len(_AGGREGATES)))])
    transform = list(TRANSFORMS.values())[node.choice("post_transform", range(len(TRANSFORMS)))]
    return lambda x: transform(_or_zero(forest.predict(x))).astype(x.dtype)
