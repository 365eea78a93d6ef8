"""onnxlens render"""

from pathlib import Path
from typing import Annotated

import typer


def command(
    file: Annotated[Path, typer.Argument(help="The model.", readable=False)],
    out: Annotated[
        Path, typer.Option("-o", metavar="OUT", help="A picture (.svg, .png, .pdf, .dot) or a page (.html).")
    ],
    expand: Annotated[bool, typer.Option("--expand", help="Open every block.")] = False,
    essential: Annotated[
        bool, typer.Option("--essential", help="Tuck shape arithmetic and quantisers away, and draw idioms as cards.")
    ] = False,
) -> None:
    """Draw the graph into a file. Needs no display."""
    from onnxlens._faces import render

    render(file, out, expand=expand, essential=essential)
