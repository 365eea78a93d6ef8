"""`onnxlens cost`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from onnxlens.cli.options import Dims, sizes_of
from onnxlens.cli.output import progress_bar, say, show, show_table
from onnxlens.core.wording import one_line


def command(
    file: Annotated[Path, typer.Argument(help="The model.", readable=False)],
    dims: Dims = None,
    by: Annotated[Literal["operator", "block", "node"], typer.Option(help="What a row is.")] = "operator",
    out: Annotated[Path | None, typer.Option("-o", metavar="OUT.csv", help="Write the table as CSV.")] = None,
) -> None:
    """Count parameters, multiply-accumulates and activation memory. A dimension that is not given is 1."""
    from onnxlens.core.analysis.cost.cost import COLUMNS, cost, open_dimensions
    from onnxlens.core.document.model import load
    from onnxlens.core.errors import SaveError
    from onnxlens.core.files.atomic import write_atomically

    if out is not None and out.suffix.lower() != ".csv":
        raise SaveError(f"'{one_line(str(out))}' cannot be written: its name must end in .csv.")
    model = load(file)
    sizes = dict.fromkeys(open_dimensions(model), 1) | sizes_of(dims)
    with progress_bar("Counting") as progress:
        counted = cost(model, sizes, progress=progress)
    if sizes:
        say("For " + ", ".join(f"{name}={size}" for name, size in sizes.items()))
    for node, reason in list(counted.unknown.items())[:5]:
        say(f"Not counted: {node._node.describe()}: {reason}.")
    if out is None:
        show_table(counted._rows(by), (by.title(), "Nodes", *COLUMNS))
    else:
        write_atomically(out, counted.to_csv(by).encode("utf-8-sig"))
    show(repr(counted))
