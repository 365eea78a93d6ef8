"""Kernels by domain, operator and opset range."""

import importlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

from onnx import defs

from onnxlens.core.errors import NotFoundError
from onnxlens.core.graph.text import canonical_domain
from onnxlens.core.run.node import Compute, KernelNode
from onnxlens.core.wording import one_line, quoted

Binder = TypeVar("Binder", bound=Callable[[Any], Compute])
MICROSOFT = "com.microsoft"
ML = "ai.onnx.ml"


@dataclass(frozen=True, slots=True, eq=False)
class Kernel:
    bind: Callable[[Any], Compute]
    since: int | None = None  # None: from the opset that brought the operator to ONNX
    until: int | None = None  # the last opset that it serves
    pure: bool = False  # equal inputs give equal outputs, so results that follow from constants may be kept
    nested: bool = False  # it takes a NestedNode, and computes by yielding calls of bodies
    built_in: bool = False


Table = dict[tuple[str, str], list[Kernel]]
_BUILT_IN: Table = {}


def builtin(
    *names: str,
    domain: str = "",
    since: int | None = None,
    until: int | None = None,
    pure: bool = True,
    nested: bool = False,
) -> Callable[[Binder], Binder]:
    """Register one of our own kernels for these operators."""

    def register(bind: Binder) -> Binder:
        for name in names:
            _BUILT_IN.setdefault((domain, name), []).append(Kernel(bind, since, until, pure, nested, built_in=True))
        return bind

    return register


@cache
def built_in_kernels() -> Table:
    from onnxlens.core.run.kernels import FAMILIES

    for family in FAMILIES:
        importlib.import_module(f"onnxlens.core.run.kernels.{family}")
    return _BUILT_IN


def operator_name(domain: str, op_type: str) -> str:
    return one_line(f"{domain or 'ai.onnx'}/{op_type}", 200)


class KernelRegistry:
    """A set of kernels, for `run(model, inputs, kernels=registry)`.

    It starts with the built-in kernels of all operators, or only of those named: ["Conv", "com.microsoft/Gelu"].
    """

    def __init__(self, operators: Iterable[str] | None = None) -> None:
        self._own: Table = {}
        self._revision = 0
        self._chosen = None if operators is None else {_known_operator(name) for name in operators}

    def kernel(
        self, op_type: str, *, domain: str = "", since: int = 1, until: int | None = None
    ) -> Callable[[Callable[[KernelNode], Compute]], Callable[[KernelNode], Compute]]:
        """Decorator that adds or overrides a kernel, for the opsets from `since` to `until`.

        The function gets the node, reads its attributes, and returns a function from the inputs to the output, or to
        a tuple of outputs.
        """
        if not isinstance(op_type, str):
            raise TypeError('Name the operator: @kernel("Relu").')
        if until is not None and until < since:
            raise ValueError(f"The opset range from {since} to {until} is empty.")

        def register(bind: Callable[[KernelNode], Compute]) -> Callable[[KernelNode], Compute]:
            self._own.setdefault((canonical_domain(domain), op_type), []).append(Kernel(bind, since, until))
            self._revision += 1
            return bind

        return register


def _known_operator(name: str) -> tuple[str, str]:
    domain, _, op_type = name.rpartition("/")
    key = (canonical_domain(domain), op_type)
    if key not in built_in_kernels() and not defs.has(op_type, key[0]):
        raise NotFoundError(f"There is no built-in kernel for {quoted(name)}.")
    return key


def admits(registry: KernelRegistry, domain: str, op_type: str) -> bool:
    """Whether the registry holds what is built in for this operator."""
    return registry._chosen is None or (domain, op_type) in registry._chosen


def find_kernel(registry: KernelRegistry, domain: str, op_type: str, opset: int) -> Kernel | None:
    """The latest kernel that the user added for this opset, or else ours."""
    ours = built_in_kernels().get((domain, op_type), []) if admits(registry, domain, op_type) else []
    for found in reversed(ours + registry._own.get((domain, op_type), [])):
        since = found.since or _first_opsets().get((domain, op_type), 1)
        if since <= opset <= (found.until or opset):
            return found
    return None


def revision_of(registry: KernelRegistry) -> tuple[KernelRegistry, int]:
    """Equal for as long as the same kernels would be found."""
    return registry, registry._revision


@cache
def _first_opsets() -> dict[tuple[str, str], int]:
    schemas = sorted(defs.get_all_schemas_with_history(), key=lambda schema: -schema.since_version)
    return {(schema.domain, schema.name): schema.since_version for schema in schemas}


default_registry = KernelRegistry()
kernel = default_registry.kernel
