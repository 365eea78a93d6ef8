"""The names by which ONNX Runtime speaks of a model's nodes, in its errors and its traces."""

import re
from collections.abc import Iterable, Iterator, Sequence

from onnx import NodeProto

from onnxlens.core.graph.constants import is_constant
from onnxlens.core.graph.index import GraphNode
from onnxlens.core.graph.names import Names
from onnxlens.core.graph.traversal import graphs_in

# What stands before and after a node's name in an error.
_FRAMES = [("Name:'", "' Status"), ("with name '", "'"), ("node (", ")"), ("Node (", ")"), ("name (", ")")]
_FRAMES += [('Node, ("', '",'), ("Node:", " "), ("Node(", ")"), ("node name: ", ")"), ("node '", "'")]
_VALUE = re.compile(r"(?:Node input|[Ii]nitializer|output arg|definition of name) [('](.+?)[)']")
_OPERATOR = re.compile(r":(\w+)\(-?\d+\) is not a registered|No Op registered for (\w+)|implementation for (\w+)\(")
IN_FLOAT32 = "InsertedPrecisionFreeCast_"  # before the name of a float16 value that is computed in float32
_CUT = re.compile(r"[_/ ]")


class NodeNames:
    """For the nodes of one graph, in the order that the runtime gets them, and those of their subgraphs."""

    def __init__(self, nodes: Sequence[GraphNode]) -> None:
        self.nodes: dict[str, GraphNode] = {}
        self.makers: dict[str, GraphNode] = {}  # by value
        self._names: dict[GraphNode, str] = {}
        graphs = [nodes, *(scope.nodes for node in nodes for body in node.subgraphs for scope in body.walk())]
        self._fresh = Names(node.name for graph in graphs for node in graph)
        for graph in graphs:
            self._add(graph)

    def _add(self, graph: Iterable[GraphNode]) -> None:
        """A node without a name gets the one that a trace would give it. Only within a graph do names repeat."""
        here: dict[str, str] = {}
        for position, node in enumerate(node for node in graph if not is_constant(node)):
            if not node.name:
                name = self._fresh.fresh(f"{node.op_type}_{position}")
            else:
                name = here.get(node.name) or (self._fresh.fresh(node.name) if node.name in self.nodes else node.name)
                here[node.name] = name
            self._names[node], self.nodes[name] = name, node
            for value in filter(None, node.outputs):
                self.makers.setdefault(value, node)

    def write_into(self, protos: Iterable[NodeProto], nodes: Iterable[GraphNode]) -> None:
        """Give copies of the nodes these names."""
        for proto, node in zip(protos, nodes, strict=True):
            if (name := self._names.get(node, node.name)) != node.name:
                proto.name = name
            for graph, scope in zip(graphs_in(proto), node.subgraphs, strict=False):
                self.write_into(graph.node, scope.nodes)

    def behind(self, name: str) -> GraphNode | None:
        """The node that a kernel is named after. An optimiser adds to a node's name, or to that of its output."""
        if name in self.nodes:
            return self.nodes[name]
        if name.endswith("_nchwc") and (maker := self.makers.get(name.removesuffix("_nchwc").removeprefix(IN_FLOAT32))):
            return maker
        for stem in _stems(name.removeprefix("fused ")):
            # The runtime calls its own nodes 'Transpose', 'Transpose_token_1' and so on.
            if (found := self.nodes.get(stem) or self.makers.get(stem)) and stem != found.op_type:
                return found
        return None

    def blamed_in(self, message: str) -> GraphNode | None:
        """The node that an error names. One from a subgraph names the innermost last."""
        places = [
            (message.rfind(f"{before}{name}{after}"), len(name), name)
            for before, after in _FRAMES
            if before in message
            for name in self.nodes
            if name in message
        ]
        if places and max(places)[0] >= 0:
            return self.nodes[max(places)[2]]
        for before, after in _FRAMES:
            for name in re.findall(f"{re.escape(before)}(.+?){re.escape(after)}", message)[::-1]:
                if node := self.behind(name):
                    return node
        for value in _VALUE.findall(message):
            if node := self.makers.get(value) or next((each for each in self._names if value in each.inputs), None):
                return node
        operators = {name for groups in _OPERATOR.findall(message) for name in groups}
        return next((node for node in self._names if node.op_type in operators), None)


def _stems(name: str) -> Iterator[str]:
    """The name, and then ever shorter beginnings of it."""
    yield name
    for cut in reversed([*_CUT.finditer(name)]):
        yield name[: cut.start()]
