"""The linear models and support vector machines of ai.onnx.ml. Where the spec is silent, they follow ONNX Runtime."""

import itertools
import statistics
from collections.abc import Callable
from typing import Any

import numpy as np

from onnxlens.core.graph.elements import Array
from onnxlens.core.operators.families.activations.functions import sigmoid, softmax
from onnxlens.core.operators.families.classical.feature_kernels import listed
from onnxlens.core.operators.families.kernel_helpers import FLOAT32, require_rank
from onnxlens.core.operators.families.matrices.kernels import matmul
from onnxlens.core.operators.kernel import Compute, KernelNode, builtin
from onnxlens.core.operators.record import ML


def _probit(p: float) -> float:
    return statistics.NormalDist().inv_cdf(p) if 0 < p < 1 else {0.0: -np.inf, 1.0: np.inf}.get(p, np.nan)


def _softmax_of_nonzero(scores: Array) -> Array:
    return np.nan_to_num(softmax(np.where(np.abs(scores) > 1e-7, scores, -np.inf)))


TRANSFORMS: dict[str, Callable[[Array], Array]] = {  # in the order of TreeEnsemble's codes
    "NONE": lambda scores: scores,
    "SOFTMAX": softmax,
    "LOGISTIC": sigmoid,
    "SOFTMAX_ZERO": _softmax_of_nonzero,
    "PROBIT": lambda scores: np.vectorize(_probit, [scores.dtype])(scores),
}


def rows_of(x: Array) -> Array:
    require_rank(x, "the input", 1, 2)
    return np.atleast_2d(x if x.dtype == np.float64 else x.astype(FLOAT32, copy=False))


def _floats(node: KernelNode, name: str) -> Array:
    return np.array(node.numbers(name, ()), FLOAT32)


def _linear(node: KernelNode, targets: int) -> Compute:
    weights, intercepts = listed(node, "coefficients"), _floats(node, "intercepts")
    return lambda x: (
        matmul(rows_of(x), weights.reshape(targets, -1).T) + (intercepts if intercepts.size else 0)
    ).astype(FLOAT32)


@builtin("LinearRegressor", domain=ML)
def linear_regressor(node: KernelNode) -> Compute:
    score, transform = _linear(node, node.integer("targets", 1, minimum=1)), node.choice("post_transform", TRANSFORMS)
    return lambda x: TRANSFORMS[transform](score(x))


@builtin("LinearClassifier", domain=ML)
def linear_classifier(node: KernelNode) -> Compute:
    labels, transform = (
        listed(node, "classlabels_strings", "classlabels_ints"),
        node.choice("post_transform", TRANSFORMS),
    )
    score = _linear(node, len(_floats(node, "intercepts")) or len(labels))
    node.ignore("multi_class")  # how it was trained

    def compute(x: Array) -> tuple[Array, Array]:
        scores = score(x)
        if scores.shape[1] == 1 and len(labels) == 2:
            other = 1 - scores if transform == "NONE" else -scores
            return labels[(scores[:, 0] > 0).astype(np.intp)], TRANSFORMS[transform](np.hstack([other, scores]))
        return labels[scores.argmax(1)], TRANSFORMS[transform](scores)

    return compute


def _similarity(node: KernelNode) -> Callable[[Array, Array], Any]:
    kind = node.choice("kernel_type", ("LINEAR", "POLY", "RBF", "SIGMOID"))
    gamma, offset, degree = node.numbers("kernel_params", None) or (0.0, 0.0, 0.0)

    def compute(x: Array, vectors: Array) -> Any:
        x, vectors = x.astype(np.float64), vectors.astype(np.float64)
        products = matmul(x, vectors.T)
        if kind == "RBF":
            return np.exp(-gamma * (np.vecdot(x, x)[:, None] - 2 * products + np.vecdot(vectors, vectors)))
        if kind == "LINEAR":
            return products
        return (gamma * products + offset) ** degree if kind == "POLY" else np.tanh(gamma * products + offset)

    return compute


@builtin("SVMRegressor", domain=ML)
def support_vector_regressor(node: KernelNode) -> Compute:
    similarity, supports = _similarity(node), node.integer("n_supports", 0, minimum=0)
    weights, vectors, rho = listed(node, "coefficients"), _floats(node, "support_vectors"), listed(node, "rho")
    one_class, transform = node.flag("one_class"), node.choice("post_transform", TRANSFORMS)

    def compute(x: Array) -> Array:
        rows = similarity(rows_of(x), vectors.reshape(supports, -1)) if supports else rows_of(x)
        scores = matmul(rows, weights[:, None]) + rho[0]
        return (np.where(scores > 0, 1, -1) if one_class else TRANSFORMS[transform](scores)).astype(FLOAT32)

    return compute


def _coupled(pairwise: Array) -> Array:
    """Class probabilities from [rows, classes, classes] pairwise ones, by the iteration of Wu, Lin and Weng."""
    classes = pairwise.shape[1]
    result = np.full(pairwise.shape[:2], 1 / classes)
    for wins, p in zip(pairwise, result, strict=True):
        q = np.diag(np.square(wins).sum(0)) - wins * wins.T
        for _ in range(max(100, classes)):
            if np.abs(q @ p - p @ q @ p).max() < 0.005 / classes:
                break
            for each in range(classes):
                p[each] += (p @ q @ p - q[each] @ p) / q[each, each]
                p /= p.sum()
    return result


@builtin("SVMClassifier", domain=ML)
def support_vector_classifier(node: KernelNode) -> Compute:
    labels, transform = (
        listed(node, "classlabels_strings", "classlabels_ints"),
        node.choice("post_transform", TRANSFORMS),
    )
    similarity, sizes = _similarity(node), node.integers("vectors_per_class", None, minimum=0) or []
    weights, vectors, rho = listed(node, "coefficients"), _floats(node, "support_vectors"), listed(node, "rho")
    slopes, offsets, classes = _floats(node, "prob_a"), _floats(node, "prob_b"), len(labels)
    members = [slice(*bounds) for bounds in itertools.pairwise(itertools.accumulate(sizes, initial=0))]
    first, second = np.triu_indices(classes, 1)

    def compute(x: Array) -> tuple[Array, Array]:
        if not sum(sizes):
            scores = matmul(rows_of(x), weights.reshape(classes, -1).T) + rho[0]
            return labels[scores.argmax(1)], TRANSFORMS[transform](scores).astype(FLOAT32)
        near, dual = similarity(rows_of(x), vectors.reshape(sum(sizes), -1)), weights.reshape(classes - 1, -1)
        duels = [
            near[:, members[i]] @ dual[j - 1, members[i]] + near[:, members[j]] @ dual[i, members[j]]
            for i, j in zip(first, second, strict=True)
        ]
        scores = np.stack(duels, 1) + rho
        votes = (np.where(scores > 0, first, second)[..., None] == np.arange(classes)).sum(1)
        if slopes.size:
            pairwise = np.zeros((len(scores), classes, classes))
            pairwise[:, first, second] = np.clip(sigmoid(-(scores * slopes + offsets)), 1e-7, 1 - 1e-7)
            pairwise[:, second, first] = 1 - pairwise[:, first, second]
            scores = _coupled(pairwise)
        elif classes == 2:
            scores = np.hstack([-scores, scores])
        return labels[votes.argmax(1)], TRANSFORMS[transform](scores).astype(FLOAT32)

    return compute
