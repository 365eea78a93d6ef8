"""What the commands that write a new model share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from onnxlens.cli.output import progress_bar, say, show
from onnxlens.core.errors import InvalidModelError
from onnxlens.core.wording import byte_size, count, quoted

if TYPE_CHECKING:
    from onnxlens.core.document.model import Model
    from onnxlens.core.transform.proposal import Recipe

File = Annotated[Path, typer.Argument(help="The model.", show_default=False)]
Out = Annotated[Path, typer.Option("-o", metavar="OUT", help="Where to write the result.", show_default=False)]
ExternalData = Annotated[
    bool | None,
    typer.Option("--external-data/--inline-data", help="Put the weights in a file beside it, or in the model."),
]
Verify = Annotated[bool | None, typer.Option("--verify/--no-verify", help="Run before and after, and compare.")]
Force = Annotated[bool, typer.Option("--force", help="Write it despite errors that the original has too.")]


def apply(model: "Model", recipes: "list[Recipe]", verify: bool | None) -> str:
    """Gives the report."""
    from onnxlens.core.transform.proposal import Proposal

    with progress_bar(recipes[0].label) as progress:
        return str(Proposal(model, recipes, verify, progress).commit())


def write(model: "Model", out: Path, external_data: bool | None, force: bool, report: str = "") -> None:
    from onnxlens.core.document.model import document_of
    from onnxlens.core.document.saving import save_document

    document = document_of(model)
    try:
        with progress_bar("Saving") as progress:
            saved = save_document(
                document, out, external_data=external_data, force=force, progress=progress, log_notes=False
            )
    except InvalidModelError as error:
        raise InvalidModelError(str(error).replace("force=True", "--force"), error.problems) from None
    ends = f"{count(len(model.inputs), 'input')}, {count(len(model.outputs), 'output')}"
    show(report or f"{count(len(model.nodes), 'node')}, {ends}")
    for line in (*saved.notes, f"Wrote {quoted(str(out))} ({byte_size(document.file.size or 0)})."):
        say(line)
