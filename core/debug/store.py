"""Decides which computed values stay in memory."""

from collections import OrderedDict
from typing import Protocol

import numpy as np

from onnxlens.core.graph.elements import Array
from onnxlens.core.operators.values import Value, arrays_in

VALUES_BUDGET = 500_000_000  # bytes


class Holder(Protocol):
    kept: dict[str, Value]

    def is_checkpoint(self, name: str) -> bool: ...


class Store:
    """One budget for the values of several traces. The longest unused go first.

    A checkpoint gets a second life, for as long as checkpoints take under half of the budget.
    """

    def __init__(self, budget: int = VALUES_BUDGET) -> None:
        self.budget = budget
        self.size = 0
        self._recent: OrderedDict[tuple[Holder, str], None] = OrderedDict()
        self._checkpoints: OrderedDict[tuple[Holder, str], int] = OrderedDict()
        self._checkpoint_size = 0
        self._users: dict[int, int] = {}  # by a buffer's id: views of it are counted once, and at its full size

    def keep(self, holder: Holder, name: str, value: Value) -> None:
        if name in holder.kept:
            self.drop(holder, name)
        holder.kept[name] = value
        self._recent[holder, name] = None
        self._count(value, 1)
        while self.size > self.budget:
            self._make_room()

    def touch(self, holder: Holder, name: str) -> None:
        if (holder, name) in self._recent:
            self._recent.move_to_end((holder, name))

    def drop(self, holder: Holder, name: str) -> None:
        self._recent.pop((holder, name), None)
        self._checkpoint_size -= self._checkpoints.pop((holder, name), 0)
        self._count(holder.kept.pop(name), -1)

    def release(self, holder: Holder) -> None:
        for name in list(holder.kept):
            self.drop(holder, name)

    def clear(self) -> None:
        for key in [*self._recent, *self._checkpoints]:
            self.drop(*key)

    def _make_room(self) -> None:
        if self._checkpoint_size > self.budget // 2 or not self._recent:
            self.drop(*next(iter(self._checkpoints)))
            return
        holder, name = key = next(iter(self._recent))
        size = sum(_buffer(array).nbytes for array in arrays_in(holder.kept[name]))
        if size <= self.budget // 2 and holder.is_checkpoint(name):
            del self._recent[key]
            self._checkpoints[key] = size
            self._checkpoint_size += size
        else:
            self.drop(holder, name)

    def _count(self, value: Value, change: int) -> None:
        for buffer in (_buffer(value),) if type(value) is np.ndarray else map(_buffer, arrays_in(value)):
            before = self._users.pop(id(buffer), 0)
            if before + change:
                self._users[id(buffer)] = before + change
            if not (before and before + change):
                self.size += change * buffer.nbytes


def _buffer(array: Array) -> Array:
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array
