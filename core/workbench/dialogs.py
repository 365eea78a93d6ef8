"""Two kinds of dialog: choose one row of a table, or fill in a few fields."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from onnxlens.core.errors import EditError, Error
from onnxlens.core.wording import one_line, quoted
from onnxlens.core.workbench.context import Workbench
from onnxlens.core.workbench.forms import Action, Field, Form, Section, Table, table_field

Answers = Mapping[str, str]  # each field's text, by its id
PickRow = tuple[Sequence[str], Callable[[], object]]  # its cells, and what choosing it does
_MOST_ROWS = 200
_SEARCH_FROM = 9


def ranked(rows: Sequence[Sequence[str]], query: str) -> list[int]:
    """The rows that have every word: first those whose first cell is the query, starts with it or holds it."""
    words, whole = query.lower().split(), query.lower().strip()
    found = [k for k, row in enumerate(rows) if all(word in " ".join(row).lower() for word in words)]

    def rank(position: int) -> tuple[bool, ...]:
        title = rows[position][0].lower()
        return title != whole, not title.startswith(whole), whole not in title

    return sorted(found, key=rank) if words else found


def pick(
    bench: Workbench,
    title: str,
    columns: Sequence[str],
    rows: Sequence[Sequence[str]],
    chosen: Callable[[int], object],
    *,
    subtitle: str = "",
    options: Callable[[], list[Field]] = list,
    actions: Sequence[Action] = (),
    typed: list[str] | None = None,
    made_up: Callable[[str], PickRow | None] | None = None,
) -> None:
    """A long list gets a search line. The dialog stays, with the reason, if `chosen` refuses.

    `typed[0]` follows the search, for actions that can use it. `made_up` may make a first row of what is typed.
    """
    query = typed or [""]

    def make() -> Form:
        found, first = ranked(rows, query[0]), made_up(query[0]) if made_up else None
        shown: list[PickRow] = [first] if first else []
        shown += [(rows[k], partial(chosen, k)) for k in found[:_MOST_ROWS]]

        def take(row: int) -> None:
            shown[row][1]()
            bench.close_dialog(make)

        hint = "Search, or type a constant" if made_up else "Search"
        search = Field("search", "", query[0], "search", placeholder=hint, submit=partial(query.__setitem__, 0))
        table = table_field(
            "rows", Table(columns, [cells for cells, _ in shown], 0, min(len(rows) + bool(made_up), 11)), take
        )
        table.detail = f"{len(found) - _MOST_ROWS:,} more: search to find them" if len(found) > _MOST_ROWS else ""
        table.placeholder = "Nothing matches"
        fields = [search, table] if made_up or len(rows) >= _SEARCH_FROM else [table]
        return Form(f"pick:{title}", title, [Section("", fields), Section("", options())], subtitle, actions=actions)

    bench.open_dialog(make)


def ask(
    bench: Workbench,
    title: str,
    fields: Sequence[Field],
    verb: str,
    done: Callable[[Answers], object],
    *,
    subtitle: str = "",
    actions: Sequence[Action] = (),
) -> None:
    """`done` gets each field's text by its id. If it refuses, the dialog stays and says why."""
    open_form(bench, title, subtitle, lambda _: [Section("", list(fields))], {verb: done}, actions)


def open_form(
    bench: Workbench,
    title: str,
    subtitle: str,
    sections: Callable[[Answers], list[Section]],
    buttons: Mapping[str, Callable[[Answers], object]],
    actions: Sequence[Action] = (),
) -> None:
    """The last button is the primary one. `sections` is asked again after each entry, and a refusal stays in sight."""
    answers: dict[str, str] = {}
    refusal = [""]

    def answer(field_id: str, text: str) -> None:
        answers[field_id], refusal[0] = text, ""

    def filled(field: Field) -> Field:
        if field.kind not in ("edit", "lines", "choice", "check"):
            return field
        return replace(field, value=answers.setdefault(field.id, field.value), submit=partial(answer, field.id))

    def make() -> Form:
        shown = [replace(each, fields=[*map(filled, each.fields)]) for each in sections(answers)]
        shown.append(Section("", [Field("refusal", "", refusal[0], "error")] * bool(refusal[0])))
        own = [
            Action(name, name, partial(finish, name), primary=name == [*buttons][-1], closes=False) for name in buttons
        ]
        return Form(f"ask:{title}", title, shown, subtitle, actions=[*actions, *own])

    def finish(button: str) -> None:
        try:
            buttons[button](answers)
        except Error as error:
            refusal[0] = str(error)
            bench.dialog.refresh()
        else:
            bench.close_dialog(make)

    bench.open_dialog(make)


def whole_number(text: str, what: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise EditError(f"{what} must be a whole number.") from None


def typed_size(text: str, dimension: str) -> int:
    if not 0 <= (size := whole_number(text, one_line(dimension, 80))) < 2**31:
        raise EditError("A size is a whole number from 0 to 2,147,483,647.")
    return size


def typed_numbers(text: str, what: str, idle: float) -> float | list[float]:
    """One number or several, as they are pasted from code. Each may be a fraction."""
    words = re.sub(r"\s*/\s*", "/", text.strip(" []()")).replace(",", " ").split()
    try:
        numbers = [float(top) / float(rest if line else 1) for top, line, rest in (w.partition("/") for w in words)]
    except (ValueError, ZeroDivisionError):
        raise EditError(f"The {what} is one or more numbers such as 0.5 or 1/255, not {quoted(text)}.") from None
    return numbers if len(numbers) > 1 else numbers[0] if numbers else idle


def numbers_text(numbers: Sequence[float]) -> str:
    words = ["1/255" if each == 1 / 255 else str(each).removesuffix(".0") for each in numbers]
    return words[0] if len(set(words)) == 1 else ", ".join(words)


def typed_sides(text: str) -> list[int]:
    return [whole_number(word, "Each side of the size") for word in re.findall(r"[^\s,x×*()\[\]]+", text)]
