"""The File and Help menus."""

from functools import partial

from onnxlens.core.workbench.commands.command import Command, Menu
from onnxlens.core.workbench.saving import export_edits, export_picture, export_tensor, save
from onnxlens.core.workbench.workbench import Workbench


def _drawn(bench: Workbench) -> bool:
    return bench.drawing.scene is not None


FILE: Menu = [
    [
        Command("open", "Open…", ("Ctrl+O",), "folder-open", needs_model=False),
        Command("open_example", "Open the example", icon="box", needs_model=False),
        Command("reload", "Reload", ("Ctrl+R",), "refresh-cw", enabled=lambda bench: bench.document.file.path),
    ],
    [
        Command("save", "Save", ("Ctrl+S",), "save", save, on_lens=False),
        Command("save_as", "Save as…", ("Ctrl+Shift+S",), run=partial(save, ask=True), on_lens=False),
        Command(
            "save_external",
            "Save with the weights beside it…",
            run=partial(save, ask=True, external=True),
            on_lens=False,
        ),
        Command("save_inline", "Save as one file…", run=partial(save, ask=True, external=False), on_lens=False),
        Command("export_edits", "Export edits as Python…", run=export_edits, enabled=lambda b: b.document.history.done),
    ],
    [
        Command(
            "export_svg", "Export as SVG…", ("Ctrl+Alt+E",), "file-down", partial(export_picture, suffix=".svg"), _drawn
        ),
        Command("export_png", "Export as PNG…", ("Ctrl+Shift+E",), enabled=_drawn),
        Command("export_pdf", "Export as PDF…", enabled=_drawn),
        Command("export_dot", "Export as DOT…", run=partial(export_picture, suffix=".dot"), enabled=_drawn),
    ],
    [
        Command(
            "export_npy",
            "Export the tensor as .npy…",
            run=partial(export_tensor, suffix=".npy"),
            enabled=lambda b: b.tensor and not b.tensor.fault,
        ),
        Command(
            "export_csv",
            "Export the tensor as .csv…",
            run=partial(export_tensor, suffix=".csv"),
            enabled=lambda b: b.tensor and not b.tensor.fault,
        ),
    ],
    [
        Command("close", "Close tab", ("Ctrl+W",), needs_model=False),
        Command("quit", "Quit", ("Ctrl+Q",), needs_model=False),
    ],
]

HELP: Menu = [
    [
        Command("palette", "All commands…", ("Ctrl+Shift+P", "F1"), "command", needs_model=False),
        Command("about", "About onnxlens", icon="info", needs_model=False),
    ]
]
