"""onnxlens info"""

from pathlib import Path
from typing import Annotated

import typer

from onnxlens.cli.describing import describe
from onnxlens.cli.options import Dims, sizes_of


def command(
    file: Annotated[Path, typer.Argument(help="The model.", readable=False)],
    dims: Dims = None,
    json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Describe a model: producer, opsets, inputs, outputs, weights, cost and operators."""
    describe(file, sizes_of(dims), json)
