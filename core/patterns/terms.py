"""A parsed pattern or replacement. Terms are compared by identity: one term in two places means one value."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from onnxlens.core.errors import TransformError

Role = Literal["pattern", "replacement"]
_WIDEST = 100  # of the line that an error quotes


class Span(NamedTuple):
    """A stretch of the text, in characters."""

    start: int
    stop: int


class PatternError(TransformError):
    """A mistake at a place in a pattern or a replacement. `reason` is the sentence without that place."""

    def __init__(self, reason: str, text: str, span: Span, role: Role) -> None:
        self.reason, self.text, self.span, self.role = reason, text, span, role
        start = text.rfind("\n", 0, span.start) + 1
        line, column = text[start:].partition("\n")[0], span.start - start
        cut = max(0, column - _WIDEST // 2)
        shown = "".join(each if each.isprintable() else " " for each in line[cut : cut + _WIDEST])
        marks = "^" * max(1, min(span.stop - span.start, len(shown) - column + cut))
        number = text.count("\n", 0, start) + 1
        quote = f"\n    {shown}\n    {' ' * (column - cut)}{marks}" if shown.strip() else ""
        super().__init__(f"In the {role}, line {number}, column {column + 1}: {reason}{quote}")


@dataclass(frozen=True, eq=False)
class Name:
    """Any value, or any setting of an attribute. The name is '' for `_`."""

    span: Span
    name: str


@dataclass(frozen=True, eq=False)
class Given:
    """A number, a string or a list of them, as written. None is an input or attribute that is left out."""

    span: Span
    value: Any


@dataclass(frozen=True, eq=False)
class Stored:
    """`const(w)`: any value that is the same in every run."""

    span: Span
    name: Name


@dataclass(frozen=True, eq=False)
class Call:
    """An operator or an idiom. As a term, it is the first output."""

    span: Span  # of the operator's name, or of the whole of `a + b`
    op_type: str
    domain: str | None  # None if none is written: an idiom of this name, or else ONNX's operator
    inputs: tuple["Term", ...]
    keywords: Mapping[str, "Term"] = field(default_factory=dict)
    keyword_spans: Mapping[str, Span] = field(default_factory=dict)
    is_open: bool = False  # it ends in `...`, which stands for any further inputs
    outputs: int = 1


@dataclass(frozen=True, eq=False)
class Output:
    """One of the names in `a, b = Split(x)`."""

    span: Span
    call: Call
    position: int


@dataclass(frozen=True, eq=False)
class Either:
    span: Span
    choices: tuple["Term", ...]


Term = Name | Given | Stored | Call | Output | Either


@dataclass(frozen=True, eq=False)
class Expression:
    text: str
    role: Role
    free: Mapping[str, Name]  # the names that are read without being assigned first, in order
    assigned: Mapping[str, Term]  # each name's last assignment
    results: tuple[Term, ...]  # the last line if it is no assignment, or else what is assigned and never read
    ends_in_value: bool
    calls: tuple[Call, ...]  # each after those that it reads

    def term(self, name: str) -> Term | None:
        return self.assigned.get(name) or self.free.get(name)

    def error(self, reason: str, span: Span | None = None) -> PatternError:
        return PatternError(reason, self.text, span or Span(0, len(self.text)), self.role)


def parts(term: Term) -> tuple[Term, ...]:
    """What a term is directly made of."""
    if isinstance(term, Call):
        return (*term.inputs, *term.keywords.values())
    if isinstance(term, Either):
        return term.choices
    return (term.call,) if isinstance(term, Output) else (term.name,) if isinstance(term, Stored) else ()


def within(*terms: Term) -> dict[Term, None]:
    """These terms and all that they are made of, nearest first."""
    found = dict.fromkeys(terms)
    pending = list(found)
    for term in pending:
        for part in parts(term):
            if part not in found:
                found[part] = None
                pending.append(part)
    return found


def alternatives(term: Term) -> Iterator[Term]:
    """The term itself, or each choice of a `|`."""
    seen, pending = {term}, [term]
    while pending:
        if isinstance(each := pending.pop(), Either):
            pending += [choice for choice in reversed(each.choices) if choice not in seen]
            seen.update(each.choices)
        else:
            yield each
