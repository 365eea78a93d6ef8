"""onnxlens [FILE]..."""

from pathlib import Path
from typing import Annotated

import typer

from onnxlens.cli import open_app
from onnxlens.cli.output import show


def command(
    files: Annotated[list[Path] | None, typer.Argument(help="Models to open, each in a tab.", readable=False)] = None,
    screenshot: Annotated[
        Path | None, typer.Option(help="Save the window here once the graph is drawn, and quit.")
    ] = None,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Open the desktop app. The word `open` may be left out."""
    if version:
        from importlib import metadata

        show(f"onnxlens {metadata.version('onnxlens')}")
        return
    open_app(files or [], screenshot)
