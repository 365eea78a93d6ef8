"""`onnxlens replace`."""

from typing import Annotated

import typer

from onnxlens.cli.transforming import ExternalData, File, Force, Out, Verify, apply, write


def command(
    file: File,
    pattern: Annotated[str, typer.Argument(help="What to find, such as 'Gelu(x)'.", show_default=False)],
    replacement: Annotated[str, typer.Argument(help="What to put there, such as 'Relu(x)'.", show_default=False)],
    out: Out,
    verify: Verify = False,
    external_data: ExternalData = None,
    force: Force = False,
) -> None:
    """Replace every match of a pattern."""
    from onnxlens.core.document.model import load
    from onnxlens.core.transform.replacing.recipe import replacing

    recipe = replacing(pattern, replacement)
    model = load(file)
    write(model, out, external_data, force, apply(model, [recipe], verify))
