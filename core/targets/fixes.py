"""The transforms that cure a target's objections."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from onnx import helper

from onnxlens.core.check.findings import Fix
from onnxlens.core.document.document import Document
from onnxlens.core.document.model import Model
from onnxlens.core.graph.index import GraphNode
from onnxlens.core.graph.protos import lowest_ir_version
from onnxlens.core.operators.schemas import newest_opset
from onnxlens.core.targets.judging import Remedy
from onnxlens.core.targets.target import Target
from onnxlens.core.transform.draft import Draft
from onnxlens.core.transform.opset import OLDEST, converting_opset
from onnxlens.core.transform.precision import PRECISIONS, converting_precision
from onnxlens.core.transform.proposal import Proposal, Recipe
from onnxlens.core.transform.replacing.ready import spell_out_nodes
from onnxlens.core.transform.report import TransformError


class Fixes:
    def __init__(self, document: Document, target: Target) -> None:
        self._document, self._target = document, target

    def _fix(self, title: str, recipes: Callable[[], list[Recipe]]) -> Fix:
        return Fix(title, lambda _: Proposal(Model(self._document), recipes()).commit(), recipes)

    def opset(self, domain: str, opset: int) -> Fix | None:
        """It lowers the IR version too, if that is too new."""
        if not (1 if domain else OLDEST) <= opset <= (newest_opset(domain) or 0):
            return None

        def recipes() -> list[Recipe]:
            newest = self._target.ir_version
            return [converting_opset(opset, domain, bool(newest and self._document.index.proto.ir_version > newest))]

        return self._fix(f"Convert to opset {opset}", recipes)

    def ir_version(self, newest: int) -> Fix | None:
        """An opset that came with a later IR version is lowered first."""
        wanted = {}
        for domain, opset in self._document.index.opsets.items():
            opset = min(opset, self._target.opsets.get(domain, (1, opset))[1])
            while newest_opset(domain) and opset > 1 and _ir_version_of(domain, opset) > newest:
                opset -= 1
            if (1 if domain else OLDEST) <= opset <= (newest_opset(domain) or 0):
                wanted[domain] = opset

        def conclude(draft: Draft) -> None:
            if draft.index.proto.ir_version > newest:
                raise TransformError(f"The model needs more than IR version {newest}. {' '.join(draft.notes[-1:])}")

        def recipes() -> list[Recipe]:
            *first, (domain, opset) = (moved or wanted).items()
            last = replace(converting_opset(opset, domain, True), conclude=conclude)
            last = last if moved else replace(last, label="Lower the IR version")
            return [*(converting_opset(opset, domain) for domain, opset in first), last]

        moved = {domain: opset for domain, opset in wanted.items() if opset != self._document.index.opsets[domain]}
        return self._fix(f"Lower the {'opset and the ' * bool(moved)}IR version", recipes) if wanted else None

    def nodes(self, remedy: Remedy, first: GraphNode, nodes: Callable[[], Iterable[GraphNode]]) -> Fix | None:
        if remedy.kind == "opset":
            return self.opset(first.domain, remedy.to)
        if remedy.kind == "spell out":
            return self._fix("Spell it out", lambda: [_spelling_out([*nodes()])])
        name = next(name for name, element in PRECISIONS.items() if element == remedy.to)
        if remedy.kind == "convert nodes":
            return self._fix(f"Compute it in {name}", lambda: [converting_precision(name, (), nodes(), float64=True)])
        return self._fix(
            f"Convert the model to {name}", lambda: [converting_precision(name, keep_interface=False, float64=True)]
        )


def _ir_version_of(domain: str, opset: int) -> int:
    return lowest_ir_version([helper.make_opsetid(domain, opset)])


def _spelling_out(nodes: list[GraphNode]) -> Recipe:
    """By the operator's definition, whose parts the target has passed. An idiom of that name may have others."""

    def work(draft: Draft) -> None:
        for node in nodes:
            if not spell_out_nodes(draft, [draft.twins[node]]):
                raise TransformError(f"There is no way to spell out {node.describe()}.", [draft.twins[node]])
            draft.changes["Operators spelled out"] += 1

    return Recipe("Spell out", work, "")
