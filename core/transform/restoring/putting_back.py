"""The edit that gives some sites their precision back."""

from collections.abc import Callable, Sequence

import numpy as np
from onnx import TensorProto

from onnxlens.core.edit.dead_code import drop_stale_entries
from onnxlens.core.edit.nodes import set_node_inputs
from onnxlens.core.edit.weights import add_constant
from onnxlens.core.graph.elements import ELEMENTS
from onnxlens.core.graph.index import GraphNode
from onnxlens.core.operators.node_view import GraphNodeView
from onnxlens.core.operators.values import Value
from onnxlens.core.transform.draft import Draft
from onnxlens.core.transform.floats.planning import Choice
from onnxlens.core.transform.floats.round_trips import RoundTrip, clamp_before, remove_trip, remove_unread
from onnxlens.core.transform.precision import convert_floats
from onnxlens.core.transform.restoring.sites import Site

Constants = Callable[[str], Value]  # the original's, by name


def put_back(draft: Draft, sites: Sequence[Site], drafted: Callable[[GraphNode], GraphNode], exact: Constants) -> None:
    """A layer in half precision gets its weights and its activations back together: it has one type for both."""
    if halves := {drafted(site.node) for site in sites if site.is_half}:
        convert_floats(draft, TensorProto.FLOAT, Choice(set(), halves), with_interface=False)
        draft.infer()
    made: dict[str, str] = {}
    for site in {site.node: site for site in sites if site.weights}.values():
        if (node := drafted(site.node)).alive:
            _put_weights(draft, node, site, exact, made)
    for site in sites:
        trips = [RoundTrip(*map(drafted, each)) for each in site.trips]
        own, clamped = [each for each in trips if each.source == trips[0].source], ""
        if site.clamp:
            first = min(own, key=lambda trip: trip.quantiser.order)
            clamped = clamp_before(draft, first, *_bounds(site.clamp, exact), site.clamp.name)
            draft.changes["Activation functions put back"] += 1
        for trip in trips:
            remove_trip(draft, trip, clamped if clamped and trip in own else trip.source)
            draft.changes["Quantisers removed"] += 1
    if sites:  # tidying alone is no change
        drop_stale_entries(draft)


def _put_weights(draft: Draft, node: GraphNode, site: Site, exact: Constants, made: dict[str, str]) -> None:
    assert site.twin is not None
    scope, before, inputs = node.scope, node.inputs, list(node.inputs)
    for position in site.weights:
        name, wanted = site.twin.inputs[position], draft.type_of(scope, before[position])
        array = exact(name)
        if not isinstance(array, np.ndarray) or wanted.shape not in (None, array.shape):
            continue
        if wanted.element in ELEMENTS and ELEMENTS[wanted.element].dtype == array.dtype:
            if name not in made:
                made[name] = add_constant(draft, scope, name, array)
                draft.changes["Weights taken from the original"] += 1
            inputs[position] = made[name]
    set_node_inputs(draft, node, inputs)
    remove_unread(draft, scope, before)


def _bounds(clamp: GraphNode, exact: Constants) -> tuple[float | None, float | None]:
    if clamp.op_type == "Relu":
        return 0, None
    view, given = GraphNodeView(clamp), [*clamp.inputs[1:], "", ""]
    low, high = (
        exact(name) if name else view.attribute(key, None) if clamp.attribute(key) else None
        for name, key in zip(given, ("min", "max"), strict=False)
    )
    return None if low is None else float(low), None if high is None else float(high)
