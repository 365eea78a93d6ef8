"""`onnxlens diff`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from onnxlens.cli.options import Dims, pair, sizes_of
from onnxlens.cli.output import FOUND, progress_bar, show, show_json, show_table
from onnxlens.core.wording import one_line

if TYPE_CHECKING:
    from onnxlens.core.analysis.diff.diff import Diff
    from onnxlens.core.analysis.numerics.comparison import Comparison
    from onnxlens.core.document.model import Model

_WORST = 10


def command(
    a: Annotated[Path, typer.Argument(help="The first model.", readable=False)],
    b: Annotated[Path, typer.Argument(help="The second model.", readable=False)],
    run: Annotated[bool, typer.Option("--run", help="Also run both on sample inputs, and compare the values.")] = False,
    dims: Dims = None,
    feeds: Annotated[
        list[str] | None, typer.Option("--feed", metavar="B_INPUT=A_INPUT", help="For inputs whose names differ.")
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    window: Annotated[bool, typer.Option("--window", help="Show the differences in the desktop app.")] = False,
) -> None:
    """Say how B differs from A. Exits with 1 if they differ in more than names."""
    import onnxlens

    sizes, names = sizes_of(dims), dict(pair(each, "--feed", "B_INPUT=A_INPUT") for each in feeds or ())
    first, second = onnxlens.load(a), onnxlens.load(b)
    if window:
        from onnxlens.core.workbench.features.analysis.differences import picture_of

        with progress_bar("Comparing") as progress:
            picture = picture_of(first, second, progress)
        onnxlens.open_window(picture)
        raise typer.Exit(FOUND if picture.diff else 0)
    with progress_bar("Comparing") as progress:
        found = onnxlens.diff(first, second, progress=progress)
        inputs = onnxlens.sample_inputs(first, _fixed_sizes(first, second, names) | sizes) if run else None
        rows = None if inputs is None else onnxlens.compare(first, second, inputs, input_names=names, progress=progress)
    if json:
        show_json(_as_data(found, rows))
    else:
        show("\n".join([*(one_line(str(each), 400) for each in found._listed()), found.summary]))
        if rows is not None:
            _show_values(rows, [value.name for value in first.outputs])
    if found:
        raise typer.Exit(FOUND)


def _fixed_sizes(first: "Model", second: "Model", feeds: dict[str, str]) -> dict[str, int]:
    """The first model's dimensions that the second has fixed, as after `simplify --dim`."""
    shapes = {value.name: value.shape or () for value in first.inputs}
    return {
        dim: size
        for value in second.inputs
        for dim, size in zip(shapes.get(feeds.get(value.name, value.name), ()), value.shape or (), strict=False)
        if isinstance(dim, str) and isinstance(size, int)
    }


def _show_values(rows: "Comparison", outputs: list[str]) -> None:
    _, columns, cells = rows._table()
    worst = sorted(range(len(rows)), key=lambda k: -rows[k].own_error)
    tables = {
        "Outputs": [cells[k] for k, row in enumerate(rows) if row.name in outputs][:_WORST],
        "Where most error arises": [cells[k] for k in worst[:_WORST] if rows[k].own_error],
    }
    show(f"\n{rows.summary}")
    for title, lines in tables.items():
        if lines:
            show(f"\n{title}")
            show_table(lines, columns, indent=2)


def _number(value: float | None) -> float | str | None:
    """JSON has no infinity and no NaN."""
    return value if value is None or math.isfinite(value) else str(value)


def _as_data(found: "Diff", rows: "Comparison | None") -> dict[str, Any]:
    def listed(differences: list[Any]) -> list[dict[str, Any]]:
        return [
            {
                "kind": each.kind,
                "what": each.what,
                "title": each.title,
                "details": [part._asdict() for part in each.details],
            }
            | ({} if each.max_abs_change is None else {"max_abs_change": _number(each.max_abs_change)})
            for each in differences
        ]

    data: dict[str, Any] = {"equal": not found}
    data |= {kind: [node.name for node in getattr(found, kind)] for kind in ("added", "removed", "changed")}
    data |= {"changed_initializers": found.changed_initializers}
    data |= {"differences": listed(found.differences), "renamed": listed(found.renamed)}
    if rows is not None:
        measures = ("max_abs_error", "relative_error", "own_error", "cosine")
        data["values"] = [
            {"name": row.name, "other_name": row.other_name, **{key: _number(getattr(row, key)) for key in measures}}
            for row in rows
        ]
    return data
