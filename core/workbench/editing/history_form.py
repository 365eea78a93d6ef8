"""The list of edits. A click on one goes back, or forward, to just after it."""

from typing import TYPE_CHECKING

from onnxlens.core.wording import count, one_line
from onnxlens.core.workbench.forms import Action, Form, Section, Table, table_field
from onnxlens.core.workbench.saving import export_edits

if TYPE_CHECKING:
    from onnxlens.core.workbench.workbench import Workbench


def history_form(bench: "Workbench") -> Form:
    history = bench.document.history
    steps, done = [None, *history.done, *reversed(history.undone)], len(history.done)

    def state(position: int) -> str:
        states = ["undone"] * (position > done) + ["now"] * (position == done)
        return ", ".join(states + ["saved"] * (steps[position] is history.on_disk))

    rows = [
        (f"{k}. {one_line(step.label, 200)}" if step else "As it was opened", state(k)) for k, step in enumerate(steps)
    ]
    table = table_field("steps", Table(("Edit", ""), rows, done, min(len(rows), 8)), history.go_to)
    actions = [Action("script", "Export edits as Python…", lambda: export_edits(bench))] if done else []
    return Form("history", "History", [Section("", [table])], count(done, "edit"), actions=actions)
