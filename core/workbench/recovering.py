"""Offers back the edits that a closed view, a crash or a dead kernel left behind."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial

from onnxlens.core.document.model import Model, document_of
from onnxlens.core.document.recovery import Journal, Recoverable, find_recoverable
from onnxlens.core.wording import count, one_line
from onnxlens.core.workbench.requests import Question
from onnxlens.core.workbench.unsaved_work import JournalledModel, file_place, kept_for
from onnxlens.core.workbench.workspace import LOADING, Workspace


def offer_unsaved_work(workspace: Workspace, places: Collection[str] | None = None) -> None:
    """One question at a time. What is put off is offered again next time.

    With `places`, only work on those files or from that cell. Without, every journal that a crash left.
    """
    shown = {tab.document for tab in workspace.tabs}
    questions = [_about_kept(workspace, kept) for kept in kept_for(places or ()) if kept.journal.document not in shown]
    questions += [
        _about_journal(workspace, found)
        for found in find_recoverable()
        if places is None or not {file_place(found.model_path), *found.places}.isdisjoint(places)
    ]
    _ask_in_turn(workspace, questions)


def _ask_in_turn(workspace: Workspace, questions: list[Question]) -> None:
    def then_next(action: Callable[[], object]) -> None:
        action()
        workspace.jobs.start(LOADING, "", lambda _: None, lambda _: _ask_in_turn(workspace, questions[1:]), queue=True)

    for question in questions[:1]:
        answers = {title: partial(then_next, action) for title, action in question.answers.items()}
        workspace.request(replace(question, answers=answers, dismissal="Later", dismissed=partial(then_next, tuple)))


def _about_kept(workspace: Workspace, kept: JournalledModel) -> Question:
    document = kept.journal.document
    detail = "They were made in an earlier view, and the file does not have them."
    if document.file.changed_on_disk():
        detail += " It has changed since."
    return Question(
        f"{one_line(document.title, 80)} has unsaved edits",
        detail,
        {"Recover the edits": partial(_show, workspace, kept.model), "Discard them": kept.give_up},
    )


def _about_journal(workspace: Workspace, found: Recoverable) -> Question:
    def recover() -> None:
        workspace.jobs.start(
            LOADING,
            "Recovering",
            lambda _: found.restore(),
            lambda journal: _show(workspace, Model(journal.document), journal),
            queue=True,
        )

    return Question(
        f"{one_line(found.title, 80)} had {count(found.edits, 'unsaved edit')} when onnxlens stopped",
        f"The last was made on {found.time:%d %B at %H:%M}. The file itself is as you last saved it.",
        {"Recover the edits": recover, "Discard them": found.discard},
    )


def _show(workspace: Workspace, model: Model, journal: Journal | None = None) -> None:
    """It takes the place of a tab that has the same file open, unedited, unless a cell holds that one's model."""
    path = document_of(model).file.path
    same = (tab for tab in workspace.tabs if tab.origin == "opened" and tab.shows_file(path) and not tab.is_modified)
    workspace.show(model, "opened", next(same, None), journal)
