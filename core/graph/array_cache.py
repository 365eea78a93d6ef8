"""Arrays that were read lately, within a budget."""

import threading
from collections import OrderedDict
from collections.abc import Hashable
from weakref import WeakValueDictionary

from onnxlens.core.graph.elements import Array

BUDGET = 128 * 2**20


class ArrayCache:
    """An array that someone still holds is found too, at no cost to the budget."""

    def __init__(self, budget: int = BUDGET) -> None:
        self._budget = budget
        self._used = 0
        self._lock = threading.Lock()
        self._recent: OrderedDict[Hashable, Array] = OrderedDict()
        self._alive: WeakValueDictionary[Hashable, Array] = WeakValueDictionary()

    def get(self, key: Hashable) -> Array | None:
        with self._lock:
            if key in self._recent:
                self._recent.move_to_end(key)
            return self._alive.get(key)

    def put(self, key: Hashable, array: Array) -> None:
        with self._lock:
            self._alive[key] = array
            if key in self._recent or array.nbytes >= self._budget // 2:  # it would push out all the others
                return
            self._recent[key] = array
            self._used += array.nbytes
            while self._used > self._budget:
                self._used -= self._recent.popitem(last=False)[1].nbytes
