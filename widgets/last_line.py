"""The views that a model or a debugger makes of itself as a cell's last line."""

import sys

from onnxlens.core.debug.debugger import Debugger
from onnxlens.core.document.model import Model
from onnxlens.widgets.view import View

_views: dict[str, tuple[str, list[View]]] = {}  # by cell: which run of it made them


def _running_cell() -> tuple[str, str]:
    """Its id, where the front end gives one, and that of this run."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    request = getattr(shell, "parent_header", None) or {}
    return request.get("metadata", {}).get("cellId", ""), request.get("header", {}).get("msg_id", "")


def view_of(item: Model | Debugger) -> View:
    """No variable holds it, so nobody could close it: that is done when its cell shows another."""
    view, (cell, run) = View(item), _running_cell()
    if cell:
        earlier_run, views = _views.get(cell, (run, []))
        for stale in views if earlier_run != run else ():
            stale.close()
        _views[cell] = run, [*(views if earlier_run == run else ()), view]
    return view
