"""What validation reports."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from onnxlens.core.edit.history import History
from onnxlens.core.graph.index import GraphNode, Scope

Severity = Literal["error", "warning"]


@dataclass(frozen=True, slots=True)
class Fix:
    title: str
    apply: Callable[[History], None] = field(compare=False)  # makes one undo step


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
