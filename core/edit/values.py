"""Edits that follow a value to wherever it is used."""

from collections.abc import Callable

from onnx import GraphProto

from onnxlens.core.edit.declarations import drop_entries
from onnxlens.core.edit.editor import Editor
from onnxlens.core.edit.guards import MissingError, require_alive, require_free, require_text
from onnxlens.core.edit.ordering import keep_sorted
from onnxlens.core.edit.steps import ENTRY_LISTS, Splice, entries_of
from onnxlens.core.errors import EditError
from onnxlens.core.graph.entries import renamed_entry
from onnxlens.core.graph.index import GraphNode, Scope
from onnxlens.core.graph.protos import copy_of
from onnxlens.core.graph.traversal import scopes_inside
from onnxlens.core.wording import quoted


def rename_value(editor: Editor, scope: Scope, old: str, new: str) -> None:
    """Rename what `old` means in this scope, wherever it is defined, declared or read."""
    new = require_text(new, "A value's name", may_be_empty=False)
    with editor.transaction(f"Rename {old}"):
        require_alive(scope)
        home = scope.home(old) or scope
        if not old or not (home.defines(old) or old in home.consumers or old in home.outputs):
            raise MissingError(f"There is no value named {quoted(str(old))}.")
        if new == old:
            return
        require_free(home, new)
        editor.script_as("{}.rename({}, {})", home, old, new)
        apply_renaming(editor, home, old, new)
        editor.log.follow_renaming(home, old, new)


def apply_renaming(editor: Editor, home: Scope, old: str, new: str) -> None:
    """Within a transaction: give a value of this very scope a name that is free."""
    for inner in [inner for inner in scopes_inside(home) if old in inner.value_info and inner.home(old) is home]:
        rename_entries(editor, inner, "value_info", old, new)
    replace_reads(editor, home, old, new)
    drop_entries(editor, home, "value_info", new)  # left over from a value that is gone
    for field in ENTRY_LISTS:
        rename_entries(editor, home, field, old, new)
    _rename_annotations(editor, home, old, new)
    for node in list(dict.fromkeys(home.producers.get(old, ()))):
        replace_slots(editor, node, "output", old, new)
        keep_sorted(editor, node)


def replace_slots(editor: Editor, node: GraphNode, field: str, old: str, new: str) -> None:
    for position, name in enumerate(node.inputs if field == "input" else node.outputs):
        if name == old:
            editor.apply(Splice(node, field, position, position + 1, [new]))


def replace_reads(
    editor: Editor, scope: Scope, old: str, new: str, among: Callable[[GraphNode], bool] = lambda node: True
) -> None:
    """Within a transaction: make the nodes that read `old` read `new`, inside their subgraphs too."""
    for node in filter(among, scope.readers(old)):
        replace_slots(editor, node, "input", old, new)
        for inner in node.subgraphs:
            if not inner.defines(old) and (old in inner.consumers or old in inner.outputs):
                if inner.defines(new):
                    raise EditError(
                        f"{quoted(new)} means something else in {inner.describe()}, which reads {quoted(old)}."
                    )
                replace_reads(editor, inner, old, new)
                rename_entries(editor, inner, "output", old, new)


def rename_entries(editor: Editor, scope: Scope, field: str, old: str, new: str) -> None:
    entries = entries_of(scope, field)
    for position in entries.positions(old):
        entry = renamed_entry(entries.items[position], new)
        editor.apply(Splice(scope, field, position, position + 1, [entry]))


def _rename_annotations(editor: Editor, scope: Scope, old: str, new: str) -> None:
    for position, annotation in enumerate(
        list(scope.proto.quantization_annotation) if isinstance(scope.proto, GraphProto) else ()
    ):
        renamed = copy_of(annotation)
        if renamed.tensor_name == old:
            renamed.tensor_name = new
        for parameter in renamed.quant_parameter_tensor_names:
            if parameter.value == old:
                parameter.value = new
        if renamed != annotation:
            editor.apply(Splice(scope, "quantization_annotation", position, position + 1, [renamed]))
