"""Conditions on a node's outputs, such as 'abs > 1e4 and iteration >= 3'. They are parsed, and never run as code."""

import math
import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from onnxlens.core.errors import RunError
from onnxlens.core.graph.elements import Array
from onnxlens.core.operators.values import Value, arrays_in
from onnxlens.core.wording import quoted


def _over_numbers(reduce: Callable[[Array], object]) -> Callable[[Array], object]:
    """NaN elements are left out. Without a number, there is no answer."""

    def measure(array: Array) -> object:
        numbers = np.abs(array) if array.dtype.kind == "c" else array
        numbers = numbers if numbers.dtype in (np.float32, np.float64) else numbers.astype(np.float64)
        if numbers.size and np.isnan(numbers.max()):
            numbers = numbers[~np.isnan(numbers)]
        return reduce(numbers) if numbers.size else math.nan

    return measure


_OF_NUMBERS: dict[str, Callable[[Array], object]] = {
    "min": _over_numbers(np.min),
    "max": _over_numbers(np.max),
    "abs": _over_numbers(lambda numbers: max(numbers.max(), -numbers.min())),
    "mean": _over_numbers(lambda numbers: numbers.mean(dtype=np.float64)),
    "std": _over_numbers(lambda numbers: numbers.std(dtype=np.float64)),
    "zeros": lambda array: (array == 0).sum(),
    "nan": lambda array: np.isnan(array).sum(),
    "inf": lambda array: np.isinf(array).sum(),
}
_OF_ANY: dict[str, Callable[[Array], object]] = {"size": np.size, "rank": np.ndim}
MEASURES = (*_OF_NUMBERS, *_OF_ANY, "iteration")
_RELATIONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
_COMPARISON = re.compile(r"([a-z]+) ?([<>]=?|[=!]=) ?(\S+)")


@dataclass(frozen=True, slots=True)
class Condition:
    text: str
    comparisons: tuple[tuple[str, str, float], ...]

    def holds(self, outputs: Sequence[Value], iteration: int | None) -> bool:
        """Whether all its comparisons hold for any one tensor."""
        with np.errstate(all="ignore"):
            return any(
                all(
                    not math.isnan(found := _measure(name, array, iteration)) and _RELATIONS[relation](found, number)
                    for name, relation, number in self.comparisons
                )
                for array in arrays_in(outputs)
            )


def _measure(name: str, array: Array, iteration: int | None) -> float:
    if name == "iteration":
        return math.nan if iteration is None else iteration
    measure = _OF_ANY.get(name) or (None if array.dtype == object else _OF_NUMBERS[name])
    return math.nan if measure is None else float(np.asarray(measure(array)))


def parse_condition(text: str) -> Condition:
    comparisons, text = [], " ".join(text.lower().split())
    for part in text.split(" and "):
        found = _COMPARISON.fullmatch(part)
        try:
            number = float(found[3]) if found else math.nan
        except ValueError:
            number = math.nan
        if not found or math.isnan(number):
            raise RunError(f"{quoted(part)} is not a condition. Write one like 'abs > 1e4' or 'min < 0 and rank == 4'.")
        if found[1] not in MEASURES:
            raise RunError(f"A condition cannot test {quoted(found[1])}. It can test {', '.join(MEASURES)}.")
        comparisons.append((found[1], found[2], number))
    return Condition(text, tuple(comparisons))
