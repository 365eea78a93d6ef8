"""Panels and dialogs as data. A face renders these and reports back by id; it knows nothing of what they say."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from onnxlens.core.errors import Error

FieldKind = Literal["text", "code", "edit", "choice", "check", "link", "markdown", "error", "warning", "note"]


@dataclass(frozen=True, slots=True)
class Action:
    id: str
    title: str
    run: Callable[[], None] = field(compare=False)
    icon: str = ""  # beside a field, an action with an icon shows only that
    primary: bool = False


@dataclass(slots=True)
class Field:
    """All text is plain, but for the value of a markdown field, which never comes from a model.

    text, code: to read and copy. edit: a line to type in. choice: one of `choices`. check: 'true' or ''.
    link: a click submits it. error, warning, note: a message as wide as the form, which a click submits if it can.
    """

    id: str
    label: str
    value: str
    kind: FieldKind = "text"
    detail: str = ""  # a quieter second line
    help: str = ""
    placeholder: str = ""
    error: str = ""
    choices: Sequence[str] = ()
    actions: Sequence[Action] = ()
    submit: Callable[[str], None] | None = field(default=None, compare=False)


@dataclass(slots=True)
class Section:
    title: str
    fields: list[Field]
    folded: bool = False  # at first
    actions: Sequence[Action] = ()


@dataclass(slots=True)
class Form:
    id: str  # what it is about: a face keeps focus and scrolling while this stays the same
    title: str
    sections: list[Section]
    subtitle: str = ""
    tint: str = ""  # a theme colour to mark the title with
    actions: Sequence[Action] = ()  # buttons; in a dialog, Enter presses the primary one and Escape none

    def __post_init__(self) -> None:
        self.sections = [section for section in self.sections if section.fields or section.actions]

    def fields(self) -> Iterator[Field]:
        return (each for section in self.sections for each in section.fields)

    def as_text(self) -> str:
        lines = [self.title, self.subtitle]
        for section in self.sections:
            lines += ["", section.title] if section.title else []
            lines += ["\t".join(filter(None, (each.label, each.value, each.detail))) for each in section.fields]
        return "\n".join(lines)

    def find(self, field_id: str) -> Field | None:
        return next((each for each in self.fields() if each.id == field_id), None)

    def action(self, action_id: str) -> Action | None:
        groups = [self.actions, *(s.actions for s in self.sections), *(each.actions for each in self.fields())]
        return next((action for group in groups for action in group if action.id == action_id), None)


class FormSlot:
    """A place that shows a form: makes it when asked, and keeps a refused entry beside its reason."""

    def __init__(self, make: Callable[[], Form | None], changed: Callable[[], None]) -> None:
        self._make, self._changed = make, changed
        self._form: Form | None = None
        self._current = False
        self._refused: tuple[str, str, str, str] | None = None  # form, field, text, reason

    @property
    def form(self) -> Form | None:
        if not self._current:
            self._form, self._current = self._make(), True
            if self._refused and self._form:
                form_id, field_id, text, reason = self._refused
                if form_id == self._form.id and (refused := self._form.find(field_id)):
                    refused.error, refused.value = reason, text if refused.kind == "edit" else refused.value
                else:
                    self._refused = None
        return self._form

    def refresh(self, forget_refusal: bool = False) -> None:
        self._current = False
        self._refused = None if forget_refusal else self._refused
        self._changed()

    def submit(self, form_id: str, field_id: str, text: str = "") -> bool:
        """False if it was refused, or the form has moved on."""
        form = self.form
        target = form.find(field_id) if form and form.id == form_id else None
        if target is None or target.submit is None:
            return False
        self._refused = None
        try:
            target.submit(text)
        except Error as error:
            self._refused = (form_id, field_id, text, str(error))
        self.refresh()
        return self._refused is None
