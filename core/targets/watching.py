"""Keeps a target's objections to one model current, with work that follows each change."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from onnxlens.core.check.findings import Finding, Severity, Verdict, Work, sentence
from onnxlens.core.check.inference import Inference
from onnxlens.core.document.document import Document
from onnxlens.core.graph.change import Change
from onnxlens.core.graph.constants import can_be_fed, is_constant
from onnxlens.core.graph.index import GraphNode, Scope
from onnxlens.core.graph.types import is_static, shape_text
from onnxlens.core.targets.fixes import Fixes
from onnxlens.core.targets.judging import Judge, Ruling
from onnxlens.core.targets.target import UNSURE, Target
from onnxlens.core.wording import count, quoted

# The model's own warnings that a target's objection at the same node says better.
_OUTDONE = ("custom-operator", "nonstandard-operator", "deprecated-operator", "unknown-operator")
_EXPLAINING = ("unknown-operator", "deprecated-operator", "type-constraint", "input-count")


class _Group:
    """The nodes of one graph that have the same objection."""

    def __init__(self) -> None:
        self.nodes: dict[GraphNode, None] = {}
        self._first: GraphNode | None = None

    def add(self, node: GraphNode) -> None:
        self.nodes[node] = None
        if self._first and node.order < self._first.order:
            self._first = node

    @property
    def first(self) -> GraphNode:
        if self._first is None or self._first not in self.nodes:
            self._first = min(self.nodes, key=lambda node: node.order)
        return self._first


class TargetWatch:
    def __init__(self, document: Document, target: Target, choice: object) -> None:
        self.title, self.choice, self.target = target.title, choice, target
        self._index, self._type_of = document.index, document.checker.known_type
        self._judge, self._fixes = Judge(target), Fixes(document, target)
        self._due = set(self._index.nodes.values())
        self._rulings: dict[GraphNode, Ruling] = {}
        self._groups: dict[Ruling, dict[Scope, _Group]] = {}
        self._due_inputs = set(self._index.main.inputs)
        self._open_inputs: dict[str, None] = {}  # those without a static shape
        self._unreached: set[Scope] = set()

    def on(self, document: Document) -> "TargetWatch":
        return TargetWatch(document, self.target, self.choice)

    def touch(self, node: GraphNode) -> None:
        self._due.add(node)

    def absorb(self, change: Change) -> None:
        self._due |= change.nodes
        self._due_inputs.update(name for scope, name in change.values if scope is self._index.main)
        if change.everything:
            self._due_inputs.update(self._index.main.inputs)

    def run(self, inference: Inference) -> Work:
        while self._due:
            node = self._due.pop()
            for body in node.subgraphs if node.alive else ():
                if inference.flow(body).reachable == (body in self._unreached):
                    self._unreached ^= {body}
                    self._due.update(each for scope in body.walk() for each in scope.nodes)
            self._put(node, self._rule(node, inference) if node.alive else None)
            yield
        self._due.clear()  # gives back its table, which each later pop would have to scan
        main = self._index.main
        for name in sorted(self._due_inputs) if self.target.static_shapes else ():
            if can_be_fed(main, name) and not is_static(self._type_of(main, name).shape):
                self._open_inputs[name] = None
            else:
                self._open_inputs.pop(name, None)
        self._due_inputs.clear()

    def _rule(self, node: GraphNode, inference: Inference) -> Ruling | None:
        ruling = self._judge.rule(node, self._type_of, inference.is_reachable(node))
        if ruling and ruling.code != UNSURE:
            return ruling
        facts = inference.flow(node.scope).inferred
        if any(name in facts and facts[name].doubtful for name in node.outputs):  # it follows an error
            return None
        if ruling or not self.target.static_shapes:
            return ruling

        def are_static(names: tuple[str, ...]) -> bool:
            return all(is_static(self._type_of(node.scope, name).shape) for name in names if name)

        if are_static(node.reads) and not are_static(node.outputs):
            doubt = "it is not known whether its result has one: that does not follow from its inputs' shapes"
            return Ruling(UNSURE, f"{self.title} needs static shapes, and {doubt}.")
        return None

    def _put(self, node: GraphNode, ruling: Ruling | None) -> None:
        old = self._rulings.pop(node, None)
        if old and old != ruling:
            groups = self._groups[old]
            del groups[node.scope].nodes[node]
            if not groups[node.scope].nodes:
                del groups[node.scope]
            if not groups:
                del self._groups[old]
        if ruling:
            self._rulings[node] = ruling
            self._groups.setdefault(ruling, {}).setdefault(node.scope, _Group()).add(node)

    def join(self, own: list[Finding], inference: Inference) -> list[Finding]:
        """The model's own findings with the target's. A cause that both know is given once."""
        found = list(self._about_header())
        explained = {each.node for each in own if each.severity == "error" and each.code in _EXPLAINING}
        for ruling, by_scope in self._groups.items():
            groups = [group for scope, group in by_scope.items() if scope.alive and _is_used(scope, inference)]
            if any(not explained.issuperset(group.nodes) for group in groups):
                found.append(self._about_nodes(ruling, groups))
        for each in own:
            ruled = self._rulings.get(each.node) if each.node else None
            if each.code == "duplicate-node-name" and self.target.is_runtime and _clashes(each):
                message = each.message.replace("which ONNX Runtime refuses", f"which {self.title} refuses")
                found.append(replace(each, severity="error", code="target-name", message=message))
            elif not (ruled and ruled.code != UNSURE and each.severity == "warning" and each.code in _OUTDONE):
                found.append(each)
        return found

    def _about_nodes(self, ruling: Ruling, groups: list[_Group]) -> Finding:
        first = min((group.first for group in groups), key=lambda node: node.scope.id)
        more = sum(len(group.nodes) for group in groups) - 1
        message = sentence(f"{first.describe()}: {ruling.text}")
        message += f" The same holds in {count(more, 'more place')}." * bool(more)
        nodes = partial(self._nodes_of, groups)
        fix = self._fixes.nodes(ruling.remedy, first, nodes) if ruling.remedy else None
        severity: Severity = "warning" if ruling.code == UNSURE else "error"
        return Finding(severity, ruling.code, message, first, fix=fix, everywhere=nodes if more else None)

    def _nodes_of(self, groups: list[_Group]) -> list[GraphNode]:
        with self._index.lock:
            nodes = [node for group in groups for node in group.nodes if node.alive]
        return sorted(nodes, key=lambda node: (node.scope.id, node.order))

    def _about_header(self) -> Iterator[Finding]:
        target, version, main = self.target, self._index.proto.ir_version, self._index.main
        if target.caveat:
            yield Finding("warning", UNSURE, target.caveat)
        if target.ir_version and version > target.ir_version:
            message = f"The model has IR version {version}, and {self.title} reads only up to {target.ir_version}."
            yield Finding("error", "target-ir-version", message, fix=self._fixes.ir_version(target.ir_version))
        for domain, opset in self._index.opsets.items():
            oldest, newest = target.opsets.get(domain, (opset, opset))
            if opset > newest or 1 <= opset < oldest:
                limit, nearest = (f"only up to {newest}", newest) if opset > newest else (f"{oldest} or later", oldest)
                subject = f"The model imports opset {opset} of {quoted(domain or 'ai.onnx')}"
                fix = self._fixes.opset(domain, nearest)
                yield Finding("error", "target-opset", f"{subject}, and {self.title} takes {limit}.", fix=fix)
        for name in self._open_inputs:
            shape = self._type_of(main, name).shape
            has = "no shape" if shape is None else f"the shape {shape_text(shape)}"
            more = len(self._open_inputs) - 1
            message = f"{self.title} needs static shapes, and the input {quoted(name)} has {has}."
            message += f" The same holds for {count(more, 'more input')}." * bool(more)
            yield Finding("error", "target-shape", message, scope=main, value=name)
            break

    def verdict(self, findings: list[Finding]) -> Verdict:
        errors = [each for each in findings if each.severity == "error"]
        answers = {each.code.startswith("target-") or self.target.refuses(each) for each in errors}
        if True in answers:
            return "will not load"
        return "not known" if None in answers or any(each.code == UNSURE for each in findings) else "no objection"


def _is_used(scope: Scope, inference: Inference) -> bool:
    """A function that nothing calls never reaches a target."""
    seen, waiting = set(), [scope.root]
    while waiting:
        if not (root := waiting.pop()).is_function:
            return True
        seen.add(root)
        for caller in inference.calls.get(root, ()):
            if not caller.scope.root.is_function:
                return True
            waiting += [caller.scope.root] * (caller.scope.root not in seen)
    return False


def _clashes(finding: Finding) -> bool:
    """ONNX Runtime turns Constant nodes into weights before it compares names."""
    node = finding.node
    if node is None or node.scope.root.is_function:
        return False
    return sum(each.scope is node.scope and not is_constant(each) for each in node.scope.index.named(node.name)) > 1
