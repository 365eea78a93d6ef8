"""The command. What it does is loaded when it is first used."""

from onnxlens.core.workbench.commands import Command, Group
from onnxlens.core.workbench.context import Workbench


def _repeat(bench: Workbench) -> None:
    from onnxlens.core.workbench.features.repeating.report import repeat

    repeat(bench)


COMMANDS = [
    Group(
        "Edit",
        30,
        [
            Command(
                "repeat_in_layers",
                "Repeat in the other layers",
                ("L",),
                "layers",
                _repeat,
                lambda bench: bench.document.history.done,
                on_canvas=True,
                edits=True,
                uses_model=True,
            )
        ],
    )
]
