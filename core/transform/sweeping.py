"""Removing what nothing needs: nodes, initializers, declarations and functions."""

from collections.abc import Collection, Iterable

from onnx import GraphProto

from onnxlens.core.edit.declarations import entries_of
from onnxlens.core.edit.steps import Splice
from onnxlens.core.graph.constants import can_be_fed, is_constant
from onnxlens.core.graph.index import GraphNode, Scope
from onnxlens.core.graph.text import text
from onnxlens.core.transform.draft import Draft


def is_read(scope: Scope, name: str) -> bool:
    return name in scope.consumers or name in scope.outputs


def drop_all(draft: Draft, scope: Scope, field: str, names: Collection[str]) -> None:
    """Take these names out of one of a graph's lists, a run at a time."""
    listed = entries_of(scope, field).names
    stop = len(listed)
    while stop and names:
        start = stop
        while start and listed[start - 1] in names:
            start -= 1
        if start < stop:
            draft.apply(Splice(scope, field, start, stop, []))
        stop = max(start - 1, 0)


def drop_initializers(draft: Draft, scope: Scope, names: Collection[str]) -> None:
    for field in ("initializer", "sparse_initializer", "value_info", *["input"] * (not scope.owner)):
        drop_all(draft, scope, field, names)


def remove_dead(draft: Draft) -> None:
    for scope in reversed(list(draft.scopes())):  # what a subgraph stops reading may die too
        for node in reversed(list(scope.nodes)):
            if not any(is_read(scope, name) for name in node.outputs):
                draft.remove(node)
                draft.changes["Unused nodes removed"] += 1
        weights = (*scope.initializers, *scope.sparse_initializers)
        unused = {name for name in weights if not is_read(scope, name) and not can_be_fed(scope, name)}
        drop_initializers(draft, scope, unused)
        draft.changes["Unused initializers removed"] += len(unused)
    remove_unused_functions(draft)


def release(draft: Draft, scope: Scope, names: Iterable[str]) -> None:
    """After some reads have gone: remove those of these constants that now have no reader."""
    unused: dict[Scope, set[str]] = {}
    for name in names:
        home = scope.home(name) if name else None
        if home is None or is_read(home, name):
            continue
        if (producer := home.producer(name)) and is_constant(producer):
            draft.remove(producer)
        elif home.has_initializer(name) and not can_be_fed(home, name):
            unused.setdefault(home, set()).add(name)
    for home, gone in unused.items():
        drop_initializers(draft, home, gone)


def drop_stale_entries(draft: Draft) -> None:
    """Declarations and annotations of values that are gone."""
    for scope in draft.scopes():
        drop_all(draft, scope, "value_info", {name for name in scope.value_info if scope.home(name) is None})
        annotations = scope.proto.quantization_annotation if isinstance(scope.proto, GraphProto) else ()
        for position, annotation in reversed(list(enumerate(annotations))):
            if scope.home(text(annotation.tensor_name)) is None:
                draft.apply(Splice(scope, "quantization_annotation", position, position + 1, []))


def called_functions(nodes: Iterable[GraphNode]) -> set[Scope]:
    """The functions that these nodes lead to, through subgraphs and other functions too."""
    pending, seen = list(nodes), set[Scope]()
    for node in pending:
        for scope in filter(None, (*node.subgraphs, node.function)):
            if scope not in seen:
                seen.add(scope)
                pending += scope.nodes
    return {scope for scope in seen if scope.is_function}


def remove_unused_functions(draft: Draft) -> None:
    index = draft.index
    called = called_functions(index.main.nodes) if index.function_scopes else set()
    for position, function in reversed(list(enumerate(index.function_scopes))):
        if function not in called:
            draft.apply(Splice(index, "functions", position, position + 1, []))
            draft.changes["Unused functions removed"] += 1
