"""Copied nodes as text, which every clipboard carries: between tabs, windows and notebooks."""

import base64
import binascii
from collections.abc import Callable
from functools import partial

from onnxlens.core.edit.clipboard import copy_nodes, paste_nodes
from onnxlens.core.errors import EditError
from onnxlens.core.graph.constants import find_stored, is_constant
from onnxlens.core.graph.index import GraphNode
from onnxlens.core.graph.traversal import with_bodies
from onnxlens.core.workbench.context import Workbench
from onnxlens.core.workbench.edit_queue import MOST_QUICK_NODES
from onnxlens.core.workbench.requests import Copy, Paste

_WHOLE, _HELD = "onnxlens nodes: ", "onnxlens nodes, held by the program as "
_MOST_BYTES = 2**21  # more stays in this process, and the clipboard only names it
_MOST_QUICK_BYTES = 50_000
_held: dict[str, bytes] = {}


def copy(bench: Workbench, then: Callable[[list[GraphNode]], object] = tuple) -> None:
    import uuid

    nodes = bench.selection.nodes_with_tucked

    def done(data: bytes) -> None:
        _held.clear()
        if len(data) <= _MOST_BYTES:
            text = _WHOLE + base64.b64encode(data).decode()
        else:
            _held[text := _HELD + uuid.uuid4().hex] = data
        bench.request(Copy(text))
        then(nodes)

    bench.edits.run("Copying", partial(copy_nodes, bench.document.history, nodes), done, _is_large(nodes))


def _is_large(nodes: list[GraphNode]) -> bool:
    if len(nodes) > MOST_QUICK_NODES:
        return True
    weights = (find_stored(node.scope, name) for node in with_bodies(nodes) for name in node.inputs if name)
    return sum(each.byte_size for each in weights if each is not None) > _MOST_BYTES


def paste(bench: Workbench) -> None:
    def show(nodes: list[GraphNode]) -> None:
        bench.go_to_new(*([node for node in nodes if not is_constant(node)] or nodes))

    def take(text: str) -> None:
        data = _decoded(text.strip())
        edit = partial(paste_nodes, bench.document.history, bench.drawing.scope, data)
        bench.edits.run("Pasting", edit, show, len(data) > _MOST_QUICK_BYTES)

    bench.request(Paste(take))


def _decoded(text: str) -> bytes:
    if text.startswith(_HELD):
        if text not in _held:
            raise EditError("Nodes with large weights can be pasted only in the program that they were copied in.")
        return _held[text]
    try:
        return base64.b64decode(text.removeprefix(_WHOLE)) if text.startswith(_WHOLE) else b""
    except (binascii.Error, ValueError):
        return b""
