"""Passing a value's uses to another value."""

from onnxlens.core.edit.declarations import drop_entries
from onnxlens.core.edit.editor import Editor
from onnxlens.core.edit.guards import MissingError, require_alive
from onnxlens.core.edit.nodes import add_node, can_take_over
from onnxlens.core.edit.ordering import keep_sorted
from onnxlens.core.edit.values import apply_renaming, rename_entries, replace_reads, replace_slots
from onnxlens.core.errors import EditError
from onnxlens.core.graph.index import GraphNode, Scope
from onnxlens.core.graph.traversal import enclosing, is_read, upstream_until
from onnxlens.core.wording import quoted


def replace_uses(editor: Editor, scope: Scope, old: str, new: str) -> None:
    """Make this scope's nodes, subgraphs and outputs use `new` for `old`, but for the nodes that `new` comes from.

    An output of the main graph keeps its name, which passes to `new` if it can, and otherwise to a new Identity.
    """
    with editor.transaction(f"Replace the uses of {old}"):
        require_alive(scope)
        home = scope.home(new)
        if not (scope.home(old) or is_read(scope, old)):
            raise MissingError(f"There is no value named {quoted(old)} in {scope.describe()}.")
        if home is None:
            raise MissingError(f"There is no value named {quoted(new)} in {scope.describe()}.")
        if old == new or not is_read(scope, old):
            return
        editor.script_as("{}.replace_uses({}, {})", scope, old, new)
        producer = home.producer(new)
        sources = upstream_until([producer] if producer else [], old)
        if owner := next((each.owner for each in enclosing(scope) if each.owner in sources), None):
            raise EditError(f"{quoted(new)} is computed from {owner.describe()}, so it cannot be read inside it.")
        replace_reads(editor, scope, old, new, among=lambda node: node not in sources)
        if producer:
            keep_sorted(editor, producer)
        if old in scope.outputs:
            _replace_output(editor, scope, old, new)


def _replace_output(editor: Editor, scope: Scope, old: str, new: str) -> None:
    former = scope.producer(old)
    # Only the main graph's outputs are known by name, and an input or a weight has to keep its own.
    if scope is editor.index.main and (former or not scope.defines(old)):
        if former:
            _free_name(editor, former, old)
        if former and can_take_over(former, new, old):
            drop_entries(editor, scope, "value_info", new)
            apply_renaming(editor, scope, new, old)
        else:
            add_node(editor, scope, "Identity", [new], [old])
        return
    if new in scope.outputs or not scope.producer(new):  # each output needs a node of its own in this very graph
        new = add_node(editor, scope, "Identity", [new], [editor.new_value_name(scope, f"{new}_output")]).outputs[0]
    drop_entries(editor, scope, "value_info", new)
    rename_entries(editor, scope, "output", old, new)


def _free_name(editor: Editor, producer: GraphNode, name: str) -> None:
    """Give a node's output another name, which its readers follow and the graph's output does not."""
    scope = producer.scope
    other = editor.new_value_name(scope, f"{name}_original")
    replace_reads(editor, scope, name, other)
    replace_slots(editor, producer, "output", name, other)
