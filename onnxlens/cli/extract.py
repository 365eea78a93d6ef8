"""`onnxlens extract`."""

from typing import Annotated

import typer

from onnxlens.cli.transforming import ExternalData, File, Force, Out, write


def command(
    file: File,
    out: Out,
    inputs: Annotated[list[str] | None, typer.Option("--input", metavar="VALUE", help="A value to start from.")] = None,
    outputs: Annotated[list[str] | None, typer.Option("--output", metavar="VALUE", help="A value to end at.")] = None,
    nodes: Annotated[list[str] | None, typer.Option("--node", metavar="NAME", help="Take only such nodes.")] = None,
    external_data: ExternalData = None,
    force: Force = False,
) -> None:
    """Write the part of a model between some values as a model of its own."""
    from onnxlens.core.document.model import load
    from onnxlens.core.transform.extract import extract

    write(extract(load(file), inputs, outputs, nodes=nodes or None), out, external_data, force)
