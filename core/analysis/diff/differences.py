"""One difference between two models."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from onnxlens.core.graph.index import GraphNode, Scope

Kind = Literal["added", "removed", "changed", "renamed", "described"]  # The last two leave a diff false.
What = Literal["node", "initializer", "input", "output", "opset", "metadata", "property", "function"]
ValueKey = tuple[Scope, str]
NodeOrValue = GraphNode | ValueKey | None
SIGNS: dict[Kind, str] = {"added": "+", "removed": "-", "changed": "~", "renamed": "=", "described": "="}


class Detail(NamedTuple):
    aspect: str  # 'operator', an attribute's name, 'input B', 'values'…
    before: str
    after: str
    note: str = ""

    def __str__(self) -> str:
        change = f"{self.before or 'none'} → {self.after or 'none'}" if self.before != self.after else ""
        return f"{self.aspect}: " * bool(self.aspect) + ", ".join(filter(None, (change, self.note)))


@dataclass(frozen=True)
class Difference:
    kind: Kind
    what: What
    title: str  # A node's title has its operator and name. Anything else has just its name.
    details: tuple[Detail, ...] = ()
    max_abs_change: float | None = None  # This is set for an initializer whose values changed.
    _old: NodeOrValue = field(default=None, repr=False, compare=False)
    _new: NodeOrValue = field(default=None, repr=False, compare=False)

    @property
    def is_structural(self) -> bool:
        return self.kind not in ("renamed", "described")

    @property
    def subject(self) -> str:
        return self.title if self.what == "node" else f"{self.what} {self.title}"

    def __str__(self) -> str:
        return "; ".join([f"{SIGNS[self.kind]} {self.subject}", *map(str, self.details)]).replace("; ", "   ", 1)


def node_title(node: GraphNode) -> str:
    name = node.name or next((f"→ {name}" for name in node.outputs if name), "")
    return (f"{node.op_type} {name}".strip() if name != node.op_type else name) + (
        f" (in {node.scope.describe()})" if node.scope is not node.scope.index.main else ""
    )
