"""Which nodes must compute in fp32 for an overflow in fp16 to go away."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from onnxlens.core.debug.debugger import Debugger
from onnxlens.core.document.model import Model
from onnxlens.core.errors import RunError
from onnxlens.core.graph.index import GraphNode
from onnxlens.core.progress import Progress
from onnxlens.core.transform.precision import converting_precision
from onnxlens.core.transform.proposal import Proposal, Recipe
from onnxlens.core.transform.report import TransformError
from onnxlens.core.workbench.context import Workbench
from onnxlens.core.workbench.features.running.runner import Runner
from onnxlens.core.workbench.features.transforms.launching import launch
from onnxlens.core.workbench.features.transforms.offers import LANE

_LARGEST = float(np.finfo(np.float16).max)


def _widening(model: Model, nodes: list[GraphNode], inputs: Mapping[str, Any], progress: Progress) -> Recipe:
    """For these nodes, and all that read from them until the values fit again, as a run in fp32 shows."""
    chosen = dict.fromkeys(nodes)
    with suppress(RunError, TransformError):  # without such a run, the given nodes are the best guess
        everything = converting_precision("fp32", keep_interface=True)
        wide = Debugger(Proposal(model, [everything], False, progress).as_model(), inputs)
        wide.resume(progress=progress)
        pending = [node for node in nodes if node.scope is node.scope.index.main]
        for node in pending:
            progress.check()
            for name in node.outputs:
                if _is_too_large(node, name, wide.values):
                    readers = [each for each in node.scope.readers(name) if each not in chosen]
                    chosen.update(dict.fromkeys(readers))
                    pending += readers
    return converting_precision("fp32", nodes=chosen)


def _is_too_large(node: GraphNode, name: str, values: Mapping[str, Any]) -> bool:
    if name not in values and node.op_type == "Cast":  # in fp32 it has nothing to do, and is gone
        name = node.inputs[0]
    value = values.get(name)
    if not isinstance(value, np.ndarray) or value.dtype.kind != "f":
        return False
    return bool(np.abs(value[np.isfinite(value)]).max(initial=0) > _LARGEST)


def keep_overflow_in_fp32(bench: Workbench) -> None:
    """The selection, and what follows it for as long as the values are too large for fp16."""
    nodes, inputs = bench.selection.nodes, Runner.of(bench).inputs

    def work(progress: Progress) -> Recipe:
        return _widening(bench.model, nodes, inputs.for_model(bench.model), progress)

    bench.jobs.start(LANE, "Following the overflow", work, lambda recipe: launch(bench, [recipe]))
