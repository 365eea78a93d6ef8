"""Finding, and selecting what was found."""

from onnxlens.core.workbench.commands import Command, Group
from onnxlens.core.workbench.context import Workbench
from onnxlens.core.workbench.features.search.search import Search
from onnxlens.core.workbench.requests import Show


def _select_found(bench: Workbench) -> None:
    if not isinstance(results := Search.of(bench).results, str):
        bench.selection.set(results.subjects)


COMMANDS = [
    Group(
        "Select",
        10,
        [
            Command("find", "Find…", ("Ctrl+F",), "search", lambda bench: bench.request(Show("search"))),
            Command(
                "select_found",
                "Select all that was found",
                run=_select_found,
                enabled=lambda bench: Search.of(bench).query,
            ),
        ],
    ),
]
