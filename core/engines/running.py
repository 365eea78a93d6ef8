"""The public `run`."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Literal

from onnxlens.core.document.handles import Node, Value
from onnxlens.core.document.model import Model, document_of
from onnxlens.core.engines.engine import Engine, NumpyEngine
from onnxlens.core.engines.onnx_runtime import RuntimeEngine
from onnxlens.core.engines.runtime import Runtime
from onnxlens.core.errors import RunError
from onnxlens.core.inputs.request import given_values, leaving_values, public_errors, scope_of, selected, value_names
from onnxlens.core.inputs.values import Values
from onnxlens.core.progress import Progress
from onnxlens.core.run.registry import KernelRegistry

EngineName = Literal["numpy", "onnxruntime"] | Runtime


def engine_named(name: str | Runtime, kernels: KernelRegistry | None = None) -> Engine:
    if isinstance(name, Runtime):
        return RuntimeEngine(name)
    engines = {"numpy": NumpyEngine(kernels), "onnxruntime": RuntimeEngine()}
    if name not in list(engines):
        raise RunError(f"The engine must be {', '.join(map(repr, engines))} or a Runtime, not {name!r}.")
    return engines[name]


def runtime_named(engine: object) -> Runtime:
    """For what only a real runtime can do."""
    if engine is None or engine == "onnxruntime":
        return Runtime(optimise=engine is None)
    if not isinstance(engine, Runtime):
        raise RunError(f"The engine must be a Runtime or 'onnxruntime', not {engine!r}.")
    return engine


def run(
    model: Model,
    inputs: Mapping[str, Any],
    outputs: Iterable[Value | str] | Value | str | None = None,
    *,
    nodes: Iterable[Node | str] | Node | str | None = None,
    seed: int = 0,
    kernels: KernelRegistry | None = None,
    engine: EngineName = "numpy",
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Compute the model's outputs, or any `outputs`, or the values that leave a selection of `nodes`.

    `inputs` may give any value, and what is given is not computed. Only the nodes that are needed run. `seed` decides
    what random operators draw. `engine="onnxruntime"` runs the same nodes there, as a second opinion, and a
    `Runtime` runs them as it would in production. Raises RunError.
    """
    chosen, document = engine_named(engine, kernels), document_of(model)
    with public_errors(document):
        with document.index.lock:
            selection = [] if nodes is None else selected(model, nodes)
            if outputs is not None:
                wanted = value_names(outputs)
            else:
                wanted = list(document.index.main.outputs) if nodes is None else leaving_values(selection)
            scope = scope_of(document, selection, wanted)
            start = chosen.prepare(document, scope, given_values(document, scope, inputs), wanted)
        return Values(start(seed, progress or Progress()), model, inputs)


def missing_inputs(model: Model, given: Collection[str], outputs: Sequence[str] | None = None) -> list[str]:
    """The values that a run needs besides the given ones."""
    document = document_of(model)
    with public_errors(document), document.index.lock:
        wanted = document.index.main.outputs.names if outputs is None else outputs
        plan = document.interpreter().planner.plan(scope_of(document, [], wanted), given, wanted)
    return [name for name in plan.inputs if name not in given]
