"""The numbers that an operator's packed inputs stand for."""

from collections.abc import Callable

from onnxlens.core.graph.elements import Array
from onnxlens.core.operators.node_view import NodeView
from onnxlens.core.operators.record import Part

real_weight_rule = Part[Callable[[NodeView], Array]]("kernels")
