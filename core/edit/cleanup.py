"""Edits that tidy a whole scope."""

from onnxlens.core.edit.declarations import drop_entries
from onnxlens.core.edit.guards import require_alive
from onnxlens.core.edit.history import History
from onnxlens.core.edit.names import fresh_node_name
from onnxlens.core.edit.nodes import remove_node, set_node_field
from onnxlens.core.edit.weights import remove_initializer
from onnxlens.core.graph.constants import defaulted_inputs
from onnxlens.core.graph.index import Scope
from onnxlens.core.graph.traversal import upstream


def remove_dead_nodes(history: History, scope: Scope) -> None:
    """Remove every node that no output of the scope depends on."""
    with history.transaction("Remove unused nodes"):
        require_alive(scope)
        needed = upstream(node for name in scope.outputs for node in scope.producers.get(name, ()))
        for node in [node for node in reversed(scope.nodes) if node not in needed]:
            remove_node(history, node)


def remove_unused_initializers(history: History, scope: Scope) -> None:
    """A graph input that has one of them as its default goes too."""
    with history.transaction("Remove unused initializers"):
        require_alive(scope)
        for name in [*scope.initializers, *scope.sparse_initializers]:
            if name not in scope.consumers and name not in scope.outputs:
                remove_initializer(history, scope, name)
                if not scope.owner:  # a subgraph's inputs are given by position
                    drop_entries(history, scope, "input", name)


def name_nodes_apart(history: History, scope: Scope) -> None:
    with history.transaction("Number repeated node names"):
        require_alive(scope)
        seen = set()
        for node in scope.nodes:
            if node.name and node.name in seen:
                set_node_field(history, node, "name", fresh_node_name(scope, node.name))
            seen.add(node.name)


def fix_defaults(history: History, scope: Scope) -> None:
    """Make constants of the inputs that have an initializer."""
    with history.transaction("Make the defaults constants"):
        require_alive(scope)
        for name in defaulted_inputs(scope):
            drop_entries(history, scope, "input", name)
