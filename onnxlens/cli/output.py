"""What the command line prints. A model's text never reaches the terminal as control codes or rich markup."""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TextIO

from onnxlens.core.progress import Progress
from onnxlens.core.wording import one_line

FOUND = 1  # the model has errors, or two models differ
FAILED = 2  # the work could not be done


def show(text: str = "") -> None:
    """Print a result."""
    _write(text, sys.stdout)


def say(text: str) -> None:
    """Print a message that is not part of the result."""
    _write(text, sys.stderr)


def show_json(data: Any) -> None:
    print(json.dumps(data, indent=2))


def show_table(rows: Iterable[Sequence[str]], headers: Sequence[str] = (), indent: int = 0) -> None:
    """Print aligned columns. No cell is cut or wrapped, so that a name can be copied or found with grep."""
    from rich.cells import cell_len

    lines = [[one_line(cell) for cell in row] for row in ([headers, *rows] if headers else rows)]
    widths = [min(80, max(map(cell_len, column))) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = (cell + " " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True))
        show(" " * indent + "  ".join(cells).rstrip())


@contextmanager
def progress_bar(title: str) -> Iterator[Progress]:
    """A bar on stderr while the body runs, if that is a terminal."""
    if not sys.stderr.isatty():
        yield Progress()
        return
    import rich.console
    import rich.markup
    import rich.progress

    with rich.progress.Progress(console=rich.console.Console(stderr=True), transient=True) as bar:
        task = bar.add_task(rich.markup.escape(one_line(title)), total=None)
        yield Progress(lambda done, total: bar.update(task, completed=done, total=total))


def _write(text: str, stream: TextIO) -> None:
    safe, encoding = "\n".join(map(one_line, text.split("\n"))), stream.encoding or "utf-8"
    print(safe.encode(encoding, "backslashreplace").decode(encoding), file=stream)
