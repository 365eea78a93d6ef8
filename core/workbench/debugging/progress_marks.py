"""Which boxes a run has left behind."""

from bisect import bisect_left
from weakref import WeakKeyDictionary

from onnxlens.core.debug.frames import Steps
from onnxlens.core.scene.scene import Scene

# For a scene and a list of steps: the boxes' keys in the order that they are finished, and the last step of each.
_orders: WeakKeyDictionary[Scene, WeakKeyDictionary[Steps, tuple[list[str], list[int]]]] = WeakKeyDictionary()


def finished_keys(scene: Scene, steps: Steps, position: int) -> list[str]:
    """A folded block is finished with the last of its nodes. After the first call, the model's size does not matter."""
    orders = _orders.setdefault(scene, WeakKeyDictionary())
    if steps not in orders:
        ends = {box.key: place for place, box in enumerate(map(scene.shown_in.get, steps.nodes)) if box}
        keys = sorted(ends, key=ends.__getitem__)
        orders[steps] = keys, [ends[key] for key in keys]
    keys, places = orders[steps]
    return keys[: bisect_left(places, position)]
