"""What the workbench asks of a face: things that need a screen, a clipboard or a file chooser."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from onnxlens.core.document.model import Model
from onnxlens.core.errors import CancelledError, Error
from onnxlens.core.scene.scene import Box


@dataclass(frozen=True)
class Notice:
    text: str
    kind: Literal["info", "error"] = "info"
    details: str = ""  # a traceback, for an error that we did not expect


def notice_of(error: Exception) -> Notice:
    if isinstance(error, Error):
        return Notice(str(error), "info" if isinstance(error, CancelledError) else "error")
    message = f"Something went wrong inside onnxlens ({type(error).__name__}). Your edits are still here."
    return Notice(message, "error", "".join(traceback.format_exception(error)))


@dataclass(frozen=True)
class Focus:
    """Bring a box into view: into the middle, or only as far as is needed."""

    box: Box
    centre: bool = True


@dataclass(frozen=True)
class Copy:
    text: str


@dataclass(frozen=True)
class Paste:
    then: Callable[[str], None]  # gets the clipboard's text


@dataclass(frozen=True)
class OpenModel:
    """Show another model beside this one."""

    model: Model


@dataclass(frozen=True)
class ChoosePath:
    title: str
    suggestion: Path
    suffixes: tuple[str, ...]
    chosen: Callable[[Path], None]
    existing: bool = False  # to open, and not to save
    moves_the_model: bool = False  # the path becomes the model's own


@dataclass(frozen=True)
class Show:
    """Bring up a part of the face."""

    part: Literal["inspector", "problems", "run", "tensor", "sheet", "search"]
    field: str = ""  # the id of the inspector's field that is to have the focus


Request = Notice | Focus | Copy | Paste | OpenModel | ChoosePath | Show
