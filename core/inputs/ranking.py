"""The highest entries of a row of scores."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from onnxlens.core.graph.elements import Array
from onnxlens.core.inputs.labels import Labels
from onnxlens.core.inputs.roles import Roles
from onnxlens.core.inputs.state import next_scores


@dataclass(frozen=True)
class Ranking:
    indices: list[int]
    values: list[float]
    shares: list[float]  # the values themselves if they are probabilities, and else their softmax
    softmaxed: bool
    labels: list[str] = field(default_factory=list)  # none, or one for each

    @property
    def heading(self) -> str:
        return "softmax" if self.softmaxed else "share"


def ranking_of(values: Array, labels: Labels | None = None, most: int = 10) -> Ranking:
    """NaN ranks last. With a NaN or +inf there is no softmax, and the shares are NaN."""
    top = np.argsort(-values, kind="stable")[:most]
    with np.errstate(all="ignore"):
        softmaxed = not (values.min() >= 0 and abs(values.sum() - 1) < 0.01)
        weights = np.exp(values - values.max()) if softmaxed else values
        shares = weights[top] / (weights.sum() if softmaxed else 1)
    names = list(map(labels.shown, top.tolist())) if labels and labels.size == values.size else []
    return Ranking(top.tolist(), values[top].tolist(), shares.tolist(), softmaxed, names)


def answer_in(
    name: str, value: Any, roles: Roles, labels: Labels | None, inputs: Mapping[str, Any], most: int = 5
) -> Ranking | None:
    """The likeliest classes in an output, or a decoder's next tokens. Of a batch, those of its first member."""
    if not (isinstance(value, np.ndarray) and "float" in value.dtype.name and value.size and value.ndim):
        return None
    if name == roles.scores and np.size(inputs.get(roles.tokens or "", ())):
        row = next_scores(roles, inputs, value)[0]
    elif labels and not labels.are_tokens and name in roles.outputs:
        row = value[0] if value.ndim > 1 else value
        if row.size != labels.size or labels.size not in row.shape or labels.size < 2:
            return None
    else:
        return None
    return ranking_of(row.astype(np.float64).ravel(), labels, most)
