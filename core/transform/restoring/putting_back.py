"""The edit that gives some sites their precision back."""

from collections.abc import Callable, Sequence

import numpy as np
from onnx import TensorProto

from onnxlens.core.edit.dead_code import drop_stale_entries
from onnxlens.core.edit.nodes import insert_node, set_node_inputs
from onnxlens.core.edit.values import replace_slots
from onnxlens.core.edit.weights import add_constant
from onnxlens.core.graph.elements import ELEMENTS
from onnxlens.core.graph.index import GraphNode
from onnxlens.core.operators.node_view import GraphNodeView
from onnxlens.core.operators.record import Trait, has_trait
from onnxlens.core.operators.values import Value
from onnxlens.core.transform.draft import Draft
from onnxlens.core.transform.floats.planning import Choice
from onnxlens.core.transform.floats.round_trips import RoundTrip, make_clamp, remove_trip, remove_unread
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
        if site.clamps:
            _put_clamps(draft, trips[0], site.clamps, exact)
        for trip in trips:
            if trip.dequantiser.alive:
                kind = "Casts removed" if has_trait(trip.quantiser, Trait.CASTS) else "Quantisers removed"
                remove_trip(draft, trip, trip.source)
                draft.changes[kind] += 1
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


def _put_clamps(draft: Draft, trip: RoundTrip, clamps: Sequence[GraphNode], exact: Constants) -> None:
    """The last takes over the value's name, since in the original nothing else read what came before them."""
    scope, value = trip.quantiser.scope, trip.source
    maker, element = scope.producers[value][0], draft.type_of(scope, value).element
    for clamp in clamps:
        before = draft.new_value_name(scope, clamp.inputs[0])
        replace_slots(draft, maker, "output", value, before)
        proto = make_clamp(draft, scope, before, value, element, *_bounds(clamp, exact))
        proto.name = draft.new_node_name(clamp.name or value)
        maker = insert_node(draft, scope, scope.position(maker) + 1, proto)
        draft.changes["Activation functions put back"] += 1


def _bounds(clamp: GraphNode, exact: Constants) -> tuple[float | None, float | None]:
    if clamp.op_type == "Relu":
        return 0, None
    view, given = GraphNodeView(clamp), [*clamp.inputs[1:], "", ""]
    low, high = (
        exact(name) if name else view.attribute(key, None) if clamp.attribute(key) else None
        for name, key in zip(given, ("min", "max"), strict=False)
    )
    return None if low is None else float(low), None if high is None else float(high)
