"""`onnxlens check`."""

from pathlib import Path
from typing import Annotated

import typer

from onnxlens.cli.output import FOUND, say, show, show_json
from onnxlens.core.wording import count, one_line


def command(
    file: Annotated[Path, typer.Argument(help="The model to check.", show_default=False)],
    target: Annotated[
        str | None,
        typer.Option(
            help="Add what this would object to: a release such as onnxruntime-1.16, onnxruntime for the installed "
            "one, or a .toml file.",
            show_default=False,
        ),
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """List a model's errors and warnings. Exits with 1 if it has errors."""
    from onnxlens.core.document.model import document_of, load

    model = load(file)
    model.target = target
    problems, checker = model.problems, document_of(model).checker
    watch = checker.watch
    about = {"target": watch.title, "verdict": watch.verdict(checker.findings())} if watch else {}
    errors = sum(problem.severity == "error" for problem in problems)
    if json:
        rows = [
            {
                "severity": each.severity,
                "code": each.code,
                "message": each.message,
                "node": each.node and each.node.name,
            }
            for each in problems
        ]
        show_json({"problems": rows, **about})
    else:
        for problem in problems:
            show(f"{problem.severity} [{problem.code}] {one_line(problem.message)}")
        tally = f"{count(errors, 'error')}, {count(len(problems) - errors, 'warning')}"
        verdict = ". {target}: {verdict}".format_map(about) if about else ""
        (say if problems else show)(f"{file.name}: {tally if problems else 'no problems'}{verdict}")
    if errors:
        raise typer.Exit(FOUND)
