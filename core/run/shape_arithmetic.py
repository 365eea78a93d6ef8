"""Nodes that compute only from the sizes of tensors. A run skips them while those sizes stay."""

from collections.abc import Collection
from itertools import groupby

import numpy as np

from onnxlens.core.operators.run_context import KeptConstants
from onnxlens.core.operators.values import Value, frozen
from onnxlens.core.run.operation import Step

_MOST_BYTES = 32 << 10  # that one stretch remembers


class Stretch:
    """Such nodes that follow each other in a plan. Each stretch goes by its own sizes, whatever others do."""

    __slots__ = ("_expired", "_latest", "_made", "_measured", "_read", "steps")

    def __init__(self, steps: list[Step], constants: Collection[str]) -> None:
        self.steps = steps
        made = {name for _, targets, _ in steps for name in targets if name}
        expired = {name for *_, names in steps for name in names}
        outer = [(name, each.reads_shape) for each, *_ in steps for name in each.inputs if name and name not in made]
        self._measured = tuple({name for name, only_shape in outer if only_shape})
        self._read = tuple({name for name, only_shape in outer if not only_shape and name not in constants})
        self._made, self._expired = tuple(made - expired), tuple(expired - made)
        self._latest: tuple[list[object], list[Value], dict[str, Value]] | None = None

    def recall(self, values: dict[str, Value]) -> tuple[list[object], list[Value]] | None:
        """Do to `values` what the steps would. If that is not known, return what `remember` needs after them."""
        key: list[object] = [getattr(values[name], "shape", None) for name in self._measured]
        read = [*map(values.__getitem__, self._read)]
        key += map(id, read)  # they come from earlier stretches, which give the same arrays while nothing changes
        latest = self._latest
        if latest is None or latest[0] != key:
            return key, read
        for name in self._expired:
            del values[name]
        values.update(latest[2])
        return None

    def remember(self, key: list[object], read: list[Value], values: dict[str, Value]) -> None:
        made = {name: values[name] for name in self._made}
        if sum(map(_bytes_held_by, [*read, *made.values()])) <= _MOST_BYTES:
            made = {name: frozen(value) for name, value in made.items()}
            values.update(made)
            self._latest = (key, read, made)  # holding `read` keeps its ids from being reused


def _bytes_held_by(value: Value) -> float:
    if type(value) is not np.ndarray:
        return float("inf")
    base = value.base  # a view keeps all of it alive, which costs nothing only if it is a weight
    return base.nbytes if type(base) is np.ndarray and base.flags.writeable else value.nbytes


def with_stretches(steps: list[Step], constants: Collection[str], kept: KeptConstants) -> list[Step | Stretch]:
    """The same steps in the same order, with the shape arithmetic in stretches while the budget lasts."""
    from_sizes: set[str] = set()

    def is_arithmetic(step: Step) -> bool:
        operation, targets, _ = step
        varying = [name for name in operation.inputs if name and name not in constants]
        if not (operation.pure and varying and (operation.reads_shape or from_sizes.issuperset(varying))):
            return False
        from_sizes.update(targets)
        return True

    result: list[Step | Stretch] = []
    for arithmetic, group in groupby(steps, is_arithmetic):
        if arithmetic and kept.claim(_MOST_BYTES):
            result.append(Stretch(list(group), constants))
        else:
            result += group
    return result
