"""Joins the core to the notebook. The widget is imported only when something is shown."""

from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from onnxlens.core.debug.debugger import Debugger
    from onnxlens.core.document.model import Model
    from onnxlens.core.files.model_file import Source
    from onnxlens.widgets.view import View


def show(
    source: "Model | Debugger | Source", *, height: int = 560, theme: Literal["auto", "light", "dark"] = "auto"
) -> "View":
    """A notebook widget for a model, a debugger or anything that `load` takes. It follows edits and steps both ways."""
    from onnxlens.widgets.view import View

    return View(source, height=height, theme=theme)
