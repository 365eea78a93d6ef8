"""`onnxlens merge`."""

from pathlib import Path
from typing import Annotated

import typer

from onnxlens.cli.options import pair
from onnxlens.cli.transforming import ExternalData, Force, Out, write

_CONNECT_HELP = "A value of the first, and the input of the second that it feeds. Not needed if each has one."


def command(
    first: Annotated[Path, typer.Argument(help="The model that runs first.", show_default=False)],
    second: Annotated[Path, typer.Argument(help="The model that it feeds.", show_default=False)],
    out: Out,
    connect: Annotated[list[str] | None, typer.Option(metavar="OUTPUT=INPUT", help=_CONNECT_HELP)] = None,
    external_data: ExternalData = None,
    force: Force = False,
) -> None:
    """Join two models into one."""
    links = [pair(option, "--connect", "OUTPUT=INPUT") for option in connect or ()]

    from onnxlens.core.document.model import load
    from onnxlens.core.transform.merge import merge

    write(merge(load(first), load(second), links or None), out, external_data, force)
