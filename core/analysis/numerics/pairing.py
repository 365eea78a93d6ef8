"""Which value of a second model stands for which of a first, across quantisation too."""

from dataclasses import dataclass

import numpy as np

from onnxlens.core.analysis.diff.correspondence import Correspondence
from onnxlens.core.graph.constants import find_constant, is_constant
from onnxlens.core.graph.elements import Array
from onnxlens.core.graph.index import GraphNode, Scope
from onnxlens.core.operators.record import Trait, has_trait, operator_of

_QUANTISED = "_quantized"  # what ONNX Runtime's quantiser adds to a value's name
_TRUSTED_SHARE = 0.9


@dataclass(frozen=True)
class Grid:
    """What a quantised tensor's integers mean."""

    scale: float
    zero: float

    def real(self, codes: Array) -> Array:
        return np.asarray((codes.astype(np.float32) - np.float32(self.zero)) * np.float32(self.scale))

    def codes(self, real: Array, like: Array) -> Array:
        limits = np.iinfo(like.dtype)
        return np.asarray(np.clip(np.rint(real / self.scale) + self.zero, limits.min, limits.max)).astype(like.dtype)


@dataclass(frozen=True)
class Partner:
    name: str  # in the first model
    node: GraphNode
    grid: Grid | None = None  # if the second model has it only as integers


def partners(pairs: Correspondence) -> dict[str, Partner]:
    """By name in the second model. Namesakes are paired only if names agree with the structure elsewhere."""
    old, new = pairs.old.main, pairs.new.main
    matched = {
        name: found[1] for (scope, name), found in pairs.values.items() if scope is old and name in old.producers
    }
    shared = [name for name in matched if new.producer(name) in pairs.sources]
    trusted = sum(matched[name] == name for name in shared) >= _TRUSTED_SHARE * len(shared)
    chosen = {
        name: each
        for name in (old.producers if trusted else ())
        for each in (name + _QUANTISED, name)
        if each in new.producers
    }
    chosen |= pairs.outputs[old]
    taken = set(chosen.values())
    chosen |= {name: each for name, each in matched.items() if name not in chosen and each not in taken}
    taken, found = set(chosen.values()), {}
    for name, each in chosen.items():
        absorbed = _only_reader(old, name, Trait.CLAMPS)
        if absorbed and absorbed not in chosen:  # a quantiser's clamping, or a fused operator, now does its work
            name = absorbed
        if (node := old.producer(name)) and not is_constant(node) and each in new.producers:
            later = _after_round_trip(new, each)
            each = later if later and later not in taken and not _after_round_trip(old, name) else each
            found[each] = Partner(name, node, _grid(new, each) if _grid(old, name) is None else None)
    return found


def _only_reader(scope: Scope, name: str, kind: str | Trait) -> str | None:
    """The output of what reads a value, if all that does is of this operator or has this trait."""
    readers = scope.readers(name)
    fitting = (has_trait(node, kind) if isinstance(kind, Trait) else node.op_type == kind for node in readers)
    alone = readers and name not in scope.outputs and all(fitting)
    return readers[0].outputs[0] if alone and readers[0].inputs[0] == name else None


def _after_round_trip(scope: Scope, name: str) -> str | None:
    """What the next operators see of a value that is quantised and dequantised at once."""
    codes = _only_reader(scope, name, "QuantizeLinear")
    return codes and _only_reader(scope, codes, "DequantizeLinear")


def _grid(scope: Scope, name: str) -> Grid | None:
    """Of the output of a quantising operator with one constant scale."""
    node, passed = scope.producer(name), set()
    while node and has_trait(node, Trait.MOVES, Trait.SELECTS) and node.inputs and node not in passed:
        passed.add(node)
        node = scope.producer(node.inputs[0])
    if node is None or (at := operator_of(node).output_scale) is None:
        return None
    scale, zero = (find_constant(scope, each) for each in [*node.inputs[at : at + 2], "", ""][:2])
    if scale is None or scale.size != 1:
        return None
    return Grid(float(scale.elements(0, 1)[0]), float(zero.elements(0, 1)[0]) if zero else 0)
