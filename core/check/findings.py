"""What validation reports."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from onnxlens.core.edit.editor import Editor
from onnxlens.core.graph.index import GraphNode, Scope
from onnxlens.core.wording import count

Severity = Literal["error", "warning"]
Verdict = Literal["no objection", "not known", "will not load"]  # of a target
Work = Iterator[None]  # yields wherever it may be paused, or dropped and started afresh


@dataclass(frozen=True, slots=True)
class Fix:
    title: str
    apply: Callable[[Editor], object] = field(compare=False)  # makes one undo step
    recipes: Callable[[], list[Any]] | None = field(default=None, compare=False)  # if it is a transform, which is long


@dataclass(frozen=True, slots=True)
class Finding:
    """An error makes the model unrunnable or structurally invalid. A warning is what a strict tool may object to."""

    severity: Severity
    code: str
    message: str
    node: GraphNode | None = None
    scope: Scope | None = None  # with `value`: the place of a finding that is about a value
    value: str | None = None
    attribute: str | None = None  # of `node`, so that a form can show the message beside that field
    fix: Fix | None = None
    cause: Hashable = field(default=None, compare=False)  # findings with one code and cause are shown as one
    everywhere: Callable[[], list[GraphNode]] | None = field(default=None, compare=False)  # if it stands for several


class Ledger:
    """Findings by what was checked, so that checking it again replaces them."""

    def __init__(self) -> None:
        self._pages: dict[Scope, dict[Hashable, list[Finding]]] = {}

    def put(self, scope: Scope, subject: Hashable, findings: list[Finding]) -> None:
        if findings:
            self._pages.setdefault(scope, {})[subject] = findings
        elif (page := self._pages.get(scope)) and page.pop(subject, None) and not page:
            del self._pages[scope]

    def drop(self, scope: Scope) -> None:
        self._pages.pop(scope, None)

    def __iter__(self) -> Iterator[Finding]:
        return (finding for page in self._pages.values() for findings in page.values() for finding in findings)


def sentence(text: str) -> str:
    """Descriptions of nodes and scopes may begin with a small letter."""
    return text[0].upper() + text[1:] if text.startswith(("the ", "function ")) else text


def arrange(findings: Iterable[Finding]) -> list[Finding]:
    """Errors first and then in file order, with each cause given once."""
    groups: dict[Hashable, list[Finding]] = {}
    for number, finding in enumerate(sorted(findings, key=_rank)):
        groups.setdefault(number if finding.cause is None else (finding.code, finding.cause), []).append(finding)
    return [
        replace(first, message=f"{first.message} The same holds in {count(len(rest), 'more place')}.")
        if rest
        else first
        for first, *rest in groups.values()
    ]


def _rank(finding: Finding) -> tuple[bool, list[tuple[float, str]], str, str]:
    place = [(finding.node.order, "")] if finding.node else []
    scope = finding.node.scope if finding.node else finding.scope
    while scope and scope.owner:
        place.append((scope.owner.order, scope.label))
        scope = scope.owner.scope
    if scope:
        place.append((scope.index.function_scopes.index(scope) if scope.is_function else -1, ""))
    return finding.severity != "error", place[::-1], finding.code, finding.message
