"""The commands that find and replace."""

from onnxlens.core.workbench.commands import Command, Group, later
from onnxlens.core.workbench.context import Workbench
from onnxlens.core.workbench.features.transforms.offers import is_idle


def _command(name: str, title: str, key: str = "", icon: str = "", needs_nodes: bool = False) -> Command:
    def enabled(bench: Workbench) -> bool:
        return is_idle(bench) and not (needs_nodes and not bench.selection.nodes)

    run = later("replacing", f"openings.{name}")
    return Command(name, title, (key,) * bool(key), icon, run, enabled, on_canvas=bool(key), edits=True)


COMMANDS = [
    Group(
        "Edit",
        35,
        [
            _command("find_similar", "Find similar", "S", "boxes", needs_nodes=True),
            _command("replace", "Replace…", "R"),
            _command("insert_after", "Insert after…", "Shift+A", needs_nodes=True),
            _command("insert_before", "Insert before…", "Shift+B", needs_nodes=True),
        ],
    ),
    Group(
        "Transform",
        15,
        [
            _command("spell_out", "Spell out…"),
            _command("fuse", "Fuse…"),
            _command("make_function", "Make a function…", needs_nodes=True),
            _command("make_custom_operator", "Make a custom operator…", needs_nodes=True),
        ],
    ),
]
