"""Everything that a person can ask for, as one table."""

from onnxlens.core.workbench.commands.analyse import ANALYSE
from onnxlens.core.workbench.commands.command import Command, Menu, not_on_lens
from onnxlens.core.workbench.commands.edit import EDIT
from onnxlens.core.workbench.commands.file import FILE, HELP
from onnxlens.core.workbench.commands.run import RUN
from onnxlens.core.workbench.commands.select import SELECT
from onnxlens.core.workbench.commands.transform import TRANSFORM
from onnxlens.core.workbench.commands.view import OPTIONS, VIEW

MENUS: dict[str, Menu] = {
    "File": FILE,
    "Edit": not_on_lens(EDIT),
    "Select": SELECT,
    "View": VIEW,
    "Run": not_on_lens(RUN),
    "Transform": not_on_lens(TRANSFORM),
    "Analyse": ANALYSE,
    "Options": OPTIONS,
    "Help": HELP,
}
COMMANDS: dict[str, Command] = {command.id: command for menu in MENUS.values() for group in menu for command in group}

# By id; '' is a line between groups.
TOOLBAR = ["save", "", "undo", "redo", "", "back", "forward", "", "fold_all", "open_all", "", "run", "step"]
RUN_TOOLBAR = ["restart", "step_back", "step", "step_over", "step_into", "step_out", "resume", "pause", "stop"]
CANVAS_MENU = ["toggle", "enter", "go_to_producer", "go_to_consumer", "show_elements", ""]
CANVAS_MENU += ["run", "run_to", "breakpoint", "watch", "override", "reproducer", ""]
CANVAS_MENU += ["add_node", "change_operator", "rename", "make_output", "copy", "paste", "delete", ""]
CANVAS_MENU += ["cut_after", "cut_before", "extract", "keep_fp32", ""]
CANVAS_MENU += ["select_upstream", "select_downstream", "select_between", "neighbourhood", "", "copy_name", "", "fit"]


def matching(query: str) -> list[Command]:
    """For the palette: the commands whose menu and title have all these words, those that start with one first."""
    words = query.lower().split()
    found = [
        command
        for name, menu in MENUS.items()
        for group in menu
        for command in group
        if all(word in f"{name} {command.title}".lower() for word in words)
    ]
    return sorted(found, key=lambda command: not command.title.lower().startswith(query.lower().strip()))
