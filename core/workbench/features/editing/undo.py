"""Undo and redo, which say what they did and bring it into view."""

from functools import partial

from onnxlens.core.edit.history import Transaction
from onnxlens.core.graph.change import Change
from onnxlens.core.graph.constants import find_stored
from onnxlens.core.scene.scene import Subject, ValueRef, value_ref
from onnxlens.core.wording import one_line
from onnxlens.core.workbench.context import Workbench
from onnxlens.core.workbench.requests import Notice
from onnxlens.core.workbench.undoing import SideStep

_MOST_QUICK_STEPS = 500
_MOST_SHOWN = 8  # A larger change is all over the picture, so the view stays where it is.


def label_of(step: SideStep | Transaction | None) -> str:
    return one_line(step.label, 50) if step else ""


def is_long(*steps: SideStep | Transaction | None) -> bool:
    return sum(len(each.steps) for each in steps if isinstance(each, Transaction)) > _MOST_QUICK_STEPS


def undo(bench: Workbench) -> None:
    bench.edits.run("Undoing", bench.undoing.undo, partial(_tell, bench, "Undone"), is_long(bench.undoing.to_undo))


def redo(bench: Workbench) -> None:
    bench.edits.run("Redoing", bench.undoing.redo, partial(_tell, bench, "Redone"), is_long(bench.undoing.to_redo))


def go_to_edit(bench: Workbench, count: int) -> None:
    """Undo or redo until this many edits are done."""
    history = bench.document.history
    between = [*history.done, *reversed(history.undone)][slice(*sorted((count, len(history.done))))]
    bench.edits.run("Going through the edits", partial(history.go_to, count), lambda _: None, is_long(*between))


def _tell(bench: Workbench, verb: str, step: SideStep | Transaction | None) -> None:
    if step is None:
        return
    bench.request(Notice(f"{verb}: {one_line(step.label, 120)}"))
    if isinstance(step, Transaction) and (changed := _changed(step.change)):
        bench.jobs.call_soon(lambda: _show(bench, changed))


def _changed(change: Change) -> list[Subject]:
    if len(change.nodes) > _MOST_SHOWN or len(change.values) > 4 * _MOST_SHOWN:
        return []
    nodes = sorted((node for node in change.nodes if node.alive), key=lambda node: node.id)
    values = sorted((each for each in change.values if each[0].alive and each[0].defines(each[1])), key=lambda v: v[1])
    return [*nodes, *(ValueRef(*each) for each in values)]


def _show(bench: Workbench, changed: list[Subject]) -> None:
    """What is selected stays so if the change shows in its inspector."""
    weights = (value_ref(node.scope, name) for node in bench.selection.nodes for name in node.inputs if name)
    inspected = {*bench.selection.subjects, *bench.selection.nodes, *(each for each in weights if find_stored(*each))}
    if inspected.isdisjoint(changed):
        bench.go_to_new(changed[0])
    elif bench.selection.only:
        bench.reveal(bench.selection.only, centre=False)
