"""Kernels by domain, operator and opset range."""

from collections.abc import Callable, Iterable

from onnx import defs

from onnxlens.core.errors import NotFoundError
from onnxlens.core.graph.text import canonical_domain
from onnxlens.core.operators.kernel import Binder, Kernel, kernel_rule
from onnxlens.core.operators.record import operator_named
from onnxlens.core.operators.schemas import schemas
from onnxlens.core.wording import one_line, quoted


def operator_name(domain: str, op_type: str) -> str:
    return one_line(f"{domain or 'ai.onnx'}/{op_type}", 200)


class KernelRegistry:
    """A set of kernels, for `run(model, inputs, kernels=registry)`.

    It starts with the built-in kernels of all operators, or only of those named: ["Conv", "com.microsoft/Gelu"].
    """

    def __init__(self, operators: Iterable[str] | None = None) -> None:
        self._own: dict[tuple[str, str], list[tuple[range, Kernel]]] = {}
        self._revision = 0
        self._chosen = None if operators is None else {_known_operator(name) for name in operators}

    def kernel(
        self, op_type: str, *, domain: str = "", since: int = 1, until: int | None = None
    ) -> Callable[[Binder], Binder]:
        """Decorator that adds or overrides a kernel, for the opsets from `since` to `until`.

        The function gets the node, reads its attributes, and returns a function from the inputs to the output, or to
        a tuple of outputs.
        """
        if not isinstance(op_type, str):
            raise TypeError('Name the operator: @kernel("Relu").')
        if until is not None and until < since:
            raise ValueError(f"The opset range from {since} to {until} is empty.")

        def register(bind: Binder) -> Binder:
            opsets = range(since, (until or 2**63) + 1)
            self._own.setdefault((canonical_domain(domain), op_type), []).append(
                (opsets, Kernel(bind, repeatable=False))
            )
            self._revision += 1
            return bind

        return register


def _known_operator(name: str) -> tuple[str, str]:
    domain, _, op_type = name.rpartition("/")
    key = (canonical_domain(domain), op_type)
    if not kernel_rule.all(operator_named(*key), 1) and not defs.has(op_type, key[0]):
        raise NotFoundError(f"There is no built-in kernel for {quoted(name)}.")
    return key


def admits(registry: KernelRegistry, domain: str, op_type: str) -> bool:
    """Whether the registry holds what is built in for this operator."""
    return registry._chosen is None or (domain, op_type) in registry._chosen


def find_kernel(registry: KernelRegistry, domain: str, op_type: str, opset: int) -> Kernel | None:
    """The latest kernel that was added to this registry for the opset, or else the one in the operator's record."""
    for opsets, added in reversed(registry._own.get((domain, op_type), [])):
        if opset in opsets:
            return added
    return kernel_rule.find(operator_named(domain, op_type), opset) if admits(registry, domain, op_type) else None


def revision_of(registry: KernelRegistry) -> tuple[KernelRegistry, int, int]:
    """Equal for as long as the same kernels would be found."""
    return registry, registry._revision, schemas.revision


default_registry = KernelRegistry()
kernel = default_registry.kernel
