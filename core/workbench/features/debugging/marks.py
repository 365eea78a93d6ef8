"""The marks of a run: breakpoints, overrides, where it stands and what it has left behind."""

from __future__ import annotations

from bisect import bisect_left
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from onnxlens.core.scene.scene import Scene, ValueRef
from onnxlens.core.workbench.context import Workbench
from onnxlens.core.workbench.features.running.runner import Runner

if TYPE_CHECKING:
    from onnxlens.core.debug.frames import Steps

# For a scene and a list of steps: the boxes' keys in the order that they are finished, and the last step of each.
_orders: WeakKeyDictionary[Scene, WeakKeyDictionary[Steps, tuple[list[str], list[int]]]] = WeakKeyDictionary()


def run_marks(bench: Workbench) -> dict[str, list[str]]:
    runner, keys_of = Runner.of(bench), bench.drawing.keys_of
    points = runner.breakpoints
    stops = (*points.nodes, *(only for _, only in points.conditions))
    marks = {
        "breakpoint": keys_of(node for node in stops if node and node.alive),
        "overridden": keys_of(ValueRef(*key) for key in runner.overrides if key[0].alive),
    }
    if (state := runner.current) and (scene := bench.drawing.scene):
        marks["failed"] = keys_of([state.failed])
        marks["nonfinite"] = keys_of([state.stop.node] if state.stop and state.stop.kind == "nonfinite" else [])
        marks["next"] = keys_of([state.next] if state.next is not state.failed else [])
        marks["done"] = [key for at in state.places for key in _finished_keys(scene, at.frame.steps, at.position)]
    return marks


def _finished_keys(scene: Scene, steps: Steps, position: int) -> list[str]:
    """A folded block is finished with the last of its nodes. After the first call, the model's size does not matter."""
    orders = _orders.setdefault(scene, WeakKeyDictionary())
    if steps not in orders:
        ends = {box.key: place for place, box in enumerate(map(scene.shown_in.get, steps.nodes)) if box}
        keys = sorted(ends, key=ends.__getitem__)
        orders[steps] = keys, [ends[key] for key in keys]
    keys, places = orders[steps]
    return keys[: bisect_left(places, position)]
