"""A tree ensemble as a person reads it: its size, what it looks at, and the words for its tests and leaves."""

from functools import cached_property

import numpy as np

from onnxlens.core.graph.elements import Array
from onnxlens.core.graph.index import GraphNode
from onnxlens.core.graph.text import text
from onnxlens.core.operators.families.classical.models import LEAF, MEMBER, Trees
from onnxlens.core.operators.notation import short_number
from onnxlens.core.wording import listing

_SIGNS = ("≤", "<", "≥", ">", "=", "≠")  # in the order of the modes
_MOST_VOTES = 6


def headline(node: GraphNode) -> list[tuple[str, str]]:
    """What its card says in place of its arrays. It does not wait for the trees to be read."""
    given = {text(each.name): each for each in node.proto.attribute}

    def length(*names: str) -> int:
        found = (given[name] for name in names if name in given)
        return sum(len(each.ints) + len(each.strings) for each in found)

    numbers = {
        "trees": len(set(given["nodes_treeids"].ints)) if "nodes_treeids" in given else length("tree_roots"),
        "tests and leaves": length("nodes_featureids", "leaf_targetids"),
        "classes": length("classlabels_strings", "classlabels_int64s"),
        "targets": given["n_targets"].i if "n_targets" in given else 0,
    }
    return [(name, f"{number:,}") for name, number in numbers.items() if number]


class Forest:
    def __init__(self, trees: Trees) -> None:
        self.trees = trees

    @cached_property
    def depth(self) -> int:
        """The most tests on a way from a root to a leaf."""
        trees, level, depth = self.trees, self.trees.roots, 0
        while (level := level[trees.modes[level] != LEAF]).size:
            level, depth = np.unique(np.append(trees.if_true[level], trees.if_false[level])), depth + 1
        return depth

    @cached_property
    def uses(self) -> list[tuple[int, int]]:
        """Each feature with how many tests look at it, the most used first."""
        trees = self.trees
        features, times = np.unique(trees.columns[trees.modes[: len(trees.columns)] != LEAF], return_counts=True)
        return sorted(zip(features.tolist(), times.tolist(), strict=True), key=lambda pair: -pair[1])

    @cached_property
    def _votes(self) -> tuple[Array, Array]:
        order = np.argsort(self.trees.leaves, kind="stable")
        return order, self.trees.leaves[order]

    def path(self, tree: int, row: Array) -> list[int]:
        trees, nodes = self.trees, [int(self.trees.roots[tree])]
        while trees.modes[node := nodes[-1]] != LEAF:
            (passed,) = trees.passes(np.array([node]), row[trees.columns[[node]]])
            nodes.append(int((trees.if_true if passed else trees.if_false)[node]))
        return nodes

    def branches(self, node: int) -> dict[str, int]:
        """Where each answer to a test leads. A leaf has none."""
        trees = self.trees
        return {} if trees.modes[node] == LEAF else {"yes": int(trees.if_true[node]), "no": int(trees.if_false[node])}

    def words(self, node: int) -> list[str]:
        """A test or a leaf, as short lines."""
        return self._leaf(node) if self.trees.modes[node] == LEAF else self._test(node)

    def _test(self, node: int) -> list[str]:
        trees = self.trees
        if trees.modes[node] == MEMBER:
            test = f"is one of {listing([*map(short_number, trees.members[node].tolist())], 6)}"
        else:
            test = f"{_SIGNS[trees.modes[node]]} {trees.splits[node]!s}"  # all its digits: they decide
        return [f"x[{trees.columns[node]}] {test}", *["or is NaN"] * bool(trees.missing_is_true[node])]

    def _leaf(self, node: int) -> list[str]:
        trees, (order, leaves) = self.trees, self._votes
        own = order[slice(*np.searchsorted(leaves, [node, node + 1]))]
        own = own[trees.weights[own] != 0]
        own = own[np.argsort(-np.abs(trees.weights[own]), kind="stable")]
        is_one_score = trees.scores == 1 or (len(trees.labels) == 2 and np.ptp(trees.targets) == 0)
        names = trees.labels if len(trees.labels) else range(trees.scores)
        votes = [
            short_number(float(trees.weights[each])) + f" for {names[trees.targets[each]]}" * (not is_one_score)
            for each in own
        ]
        more = [f"and {len(votes) - _MOST_VOTES:,} more"] * (len(votes) > _MOST_VOTES)
        return [*votes[:_MOST_VOTES], *more] or ["0"]
