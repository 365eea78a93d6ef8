"""Copied nodes as text, which every clipboard carries: between tabs, windows and notebooks."""

import base64
import binascii
import uuid

from onnxlens.core.edit.clipboard import copy_nodes, paste_nodes
from onnxlens.core.errors import EditError
from onnxlens.core.graph.constants import is_constant
from onnxlens.core.workbench.context import Workbench
from onnxlens.core.workbench.requests import Copy, Paste

_WHOLE, _HELD = "onnxlens nodes: ", "onnxlens nodes, held by the program as "
_MOST_BYTES = 2**21  # more stays in this process, and the clipboard only names it
_held: dict[str, bytes] = {}


def copy(bench: Workbench) -> None:
    data = copy_nodes(bench.document.history, bench.selection.nodes)
    _held.clear()
    if len(data) <= _MOST_BYTES:
        text = _WHOLE + base64.b64encode(data).decode()
    else:
        _held[text := _HELD + uuid.uuid4().hex] = data
    bench.request(Copy(text))


def paste(bench: Workbench) -> None:
    def take(text: str) -> None:
        nodes = paste_nodes(bench.document.history, bench.drawing.scope, _decoded(text.strip()))
        bench.go_to_new(*([node for node in nodes if not is_constant(node)] or nodes))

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
