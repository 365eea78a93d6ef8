"""Removing what nothing needs: nodes, constants, declarations and functions."""

from collections.abc import Iterable

from onnx import GraphProto

from onnxlens.core.edit.declarations import drop_entries
from onnxlens.core.edit.editor import Editor
from onnxlens.core.edit.guards import require_alive
from onnxlens.core.edit.nodes import remove_node
from onnxlens.core.edit.steps import RemoveNode, Splice
from onnxlens.core.edit.weights import remove_initializer
from onnxlens.core.errors import EditError
from onnxlens.core.graph.constants import can_be_fed, is_constant
from onnxlens.core.graph.index import Scope
from onnxlens.core.graph.text import text
from onnxlens.core.graph.traversal import all_scopes, called_functions, is_read, upstream


def remove_unused(editor: Editor, scope: Scope, inputs: bool = False) -> None:
    """Remove the nodes and initializers that no output needs, in subgraphs too, and with `inputs` the unread inputs."""
    with editor.transaction("Remove what is unused"):
        require_alive(scope)
        if inputs and scope is not editor.index.main:
            raise EditError(f"The inputs of {scope.describe()} go by position, so none can be removed alone.")
        editor.script_as(f"{{}}.remove_unused({'inputs=True' * bool(inputs)})", scope)
        for each in reversed(list(scope.walk())):  # from the inside out, since a subgraph keeps alive what it reads
            remove_dead_nodes(editor, each)
            remove_unused_initializers(editor, each, keep_defaults=not inputs or each is not scope)
        if inputs:
            drop_entries(editor, scope, "input", *(name for name in scope.inputs if not is_read(scope, name)))


def remove_dead_nodes(editor: Editor, scope: Scope) -> int:
    """Remove every node that no output of the scope depends on, and give their number."""
    with editor.transaction("Remove unused nodes"):
        require_alive(scope)
        needed = upstream(node for name in scope.outputs for node in scope.producers.get(name, ()))
        dead = [node for node in reversed(scope.nodes) if node not in needed]
        for node in dead:
            remove_node(editor, node)
        return len(dead)


def remove_unused_initializers(editor: Editor, scope: Scope, keep_defaults: bool = False) -> int:
    """Give their number. An input that has one as its default goes with it, or with `keep_defaults` both stay."""
    with editor.transaction("Remove unused initializers"):
        require_alive(scope)
        unused = [
            name
            for name in dict.fromkeys([*scope.initializers, *scope.sparse_initializers])
            if not is_read(scope, name) and not (keep_defaults and can_be_fed(scope, name))
        ]
        for name in unused:
            remove_initializer(editor, scope, name)
        if not scope.owner:  # a subgraph's inputs are given by position
            drop_entries(editor, scope, "input", *unused)
        return len(unused)


def remove_unread_constants(editor: Editor, scope: Scope, names: Iterable[str]) -> None:
    """Within a transaction, after some reads have gone: remove those of these constants that have no reader left."""
    unused: dict[Scope, list[str]] = {}
    for name in names:
        home = scope.home(name) if name else None
        if home is None or is_read(home, name):
            continue
        if (producer := home.producer(name)) and is_constant(producer):
            editor.apply(RemoveNode(producer))
        elif home.has_initializer(name) and not can_be_fed(home, name):
            unused.setdefault(home, []).append(name)
    for home, gone in unused.items():
        drop_initializers(editor, home, *gone)


def drop_initializers(editor: Editor, scope: Scope, *names: str) -> None:
    """Within a transaction: remove initializers with all that declares them."""
    for field in ("initializer", "sparse_initializer", "value_info", *["input"] * (not scope.owner)):
        drop_entries(editor, scope, field, *names)


def drop_stale_entries(editor: Editor) -> None:
    """Within a transaction: remove the declarations and annotations of values that are gone."""
    for scope in all_scopes(editor.index):
        drop_entries(editor, scope, "value_info", *(name for name in scope.value_info if scope.home(name) is None))
        annotations = scope.proto.quantization_annotation if isinstance(scope.proto, GraphProto) else ()
        for position, annotation in reversed(list(enumerate(annotations))):
            if scope.home(text(annotation.tensor_name)) is None:
                editor.apply(Splice(scope, "quantization_annotation", position, position + 1, []))


def remove_unused_functions(editor: Editor) -> int:
    """Within a transaction: remove the functions that the main graph never calls, and give their number."""
    index = editor.index
    called = set(called_functions(index.main.nodes)) if index.function_scopes else set()
    unused = [position for position, function in enumerate(index.function_scopes) if function not in called]
    for position in reversed(unused):
        editor.apply(Splice(index, "functions", position, position + 1, []))
    return len(unused)
