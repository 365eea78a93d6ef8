"""Tells the node where NaN or inf begins from those that only pass it on, or that mask attention on purpose."""

from collections.abc import Container, Sequence

import ml_dtypes
import numpy as np

from onnxlens.core.graph.elements import Array
from onnxlens.core.graph.index import GraphNode, Scope
from onnxlens.core.operators.record import Trait, has_trait
from onnxlens.core.operators.values import Value, arrays_in
from onnxlens.core.wording import count, quoted

_CARRYING_MASKS = (Trait.CARRIES_MASK, Trait.SELECTS, Trait.CASTS, Trait.MOVES, Trait.JOINS)
_MOST_FOLLOWED = 400


def made_nonfinite(node: GraphNode, inputs: Sequence[Value], outputs: Sequence[Value]) -> str:
    """Such as '3 NaN' if the node makes NaN from NaN-free inputs or inf from finite ones, and else ''."""
    made = _not_finite(outputs)
    if not made or has_trait(node, Trait.FILLS):
        return ""
    with np.errstate(all="ignore"):
        taken = _not_finite(inputs)
        if (nans := sum(int(np.isnan(array).sum()) for array in made)) and not any(np.isnan(x).any() for x in taken):
            return count(nans, "NaN", "NaN")
        if has_trait(node, Trait.ELEMENTWISE) and len(made) == 1 and _broadcast_to(inputs, made[0]):
            fresh = np.asarray(np.isinf(made[0]))
            for array in taken:  # element by element, so that a mask's -inf does not hide an overflow beside it
                fresh = fresh & np.isfinite(array)
            infinities = 0 if not fresh.any() or _is_masking(node, inputs, made[0], fresh) else int(fresh.sum())
        else:
            infinities = 0 if taken else sum(int(np.isinf(array).sum()) for array in made)
    return count(infinities, "inf", "inf") if infinities else ""


def brought_nonfinite(node: GraphNode, inputs: Sequence[Value], outputs: Sequence[Value], given: Container[str]) -> str:
    """A sentence if NaN or inf reaches the node's outputs from a weight, a constant or a `given` value, and else ''."""
    made = _not_finite(outputs)
    for name, value in zip(node.inputs, inputs, strict=False) if made else ():
        if (source := _source(node.scope, name, given)) is None or not (held := _not_finite([value])):
            continue
        for kind, test in (("NaN", np.isnan), ("inf", np.isinf)):
            found = sum(int(test(array).sum()) for array in held)
            if (
                found
                and any(test(array).any() for array in made)
                and (kind == "NaN" or not _is_meant(node, name, held))
            ):
                return f"{source} {quoted(name)} holds {count(found, kind, kind)}, which {node.describe()} passes on."
    return ""


def _source(scope: Scope, name: str, given: Container[str]) -> str | None:
    """What to call a value that no node of this run computes."""
    if (home := scope.home(name)) is None:
        return None
    if name in given and (home is scope.index.main or home.producer(name)):
        return "Input"
    if producer := home.producer(name):
        return "Constant" if has_trait(producer, Trait.FILLS) else None
    return "Weight" if home.has_initializer(name) else None


def _is_meant(node: GraphNode, name: str, held: list[Array]) -> bool:
    """A constant that is all inf is a bound or a filler, and -inf on its way to a softmax is a mask."""
    is_stored = name not in node.scope.index.main.inputs
    if is_stored and all(np.isinf(array).all() for array in held):
        return True
    is_mask = has_trait(node, Trait.TAKES_MASK) or _reaches_softmax(node)
    return is_mask and not any((array.astype(np.float64) == np.inf).any() for array in held)


def has_nonfinite(values: Sequence[Value]) -> bool:
    return bool(_not_finite(values))


def _not_finite(values: Sequence[Value]) -> list[Array]:
    floats = (array for array in arrays_in(values) if array.dtype.kind in "fcV")
    return [array for array in floats if not np.isfinite(array).all()]


def _broadcast_to(inputs: Sequence[Value], output: Array) -> bool:
    """Early opsets align axes in another way."""
    try:
        shapes = [array.shape for array in arrays_in(inputs)]
        return output.dtype.kind != "c" and np.broadcast_shapes(*shapes) == output.shape
    except ValueError:
        return False


def _is_masking(node: GraphNode, inputs: Sequence[Value], output: Array, fresh: Array) -> bool:
    """Whether it only turns 'the lowest number there is', or the log of a 0/1 mask, into -inf for a softmax."""
    if (output[fresh].astype(np.float64) > 0).any() or not _reaches_softmax(node):
        return False
    numbers = [array.astype(np.float64) for array in arrays_in(inputs) if array.dtype != object]
    if has_trait(node, Trait.LOGARITHM):
        return bool(np.isin(numbers[0], (0, 1)).all())
    explained = ~fresh
    for array in numbers:
        explained = explained | (array <= 0.99 * float(ml_dtypes.finfo(output.dtype).min))
    return bool(explained.all())


def may_carry_mask(node: GraphNode) -> bool:
    """Whether it may only be building an attention mask, or adding one to scores."""
    return has_trait(node, *_CARRYING_MASKS) and _reaches_softmax(node)


def _reaches_softmax(node: GraphNode) -> bool:
    pending, seen = [node], {node}
    for maker in pending:
        for reader in (each for name in maker.outputs for each in list(maker.scope.consumers.get(name, ()))):
            if has_trait(reader, Trait.TAKES_MASK):
                return True
            if has_trait(reader, *_CARRYING_MASKS) and reader not in seen and len(seen) < _MOST_FOLLOWED:
                seen.add(reader)
                pending.append(reader)
    return False
