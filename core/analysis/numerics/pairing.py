"""Which value of a model stands for which of a reference model, across exporters and quantisation too."""

import enum
from dataclasses import dataclass

import numpy as np

from onnxlens.core.analysis.diff.correspondence import Correspondence, weight_names
from onnxlens.core.analysis.numerics.flow import Flow
from onnxlens.core.analysis.numerics.modules import Modules
from onnxlens.core.graph.constants import find_constant, find_stored, is_constant
from onnxlens.core.graph.elements import ELEMENTS, Array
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


class Trust(enum.Enum):
    """What it means if the two values of a pair differ."""

    GUESS = "That they are not the same thing."
    LIKELY = "An error, unless the run shows that they are not the same thing."
    SURE = "An error."


@dataclass(frozen=True)
class Partner:
    """What a value of the measured model stands for."""

    name: str  # in the reference
    trust: Trust
    node: GraphNode | None = None  # to blame in a reference model
    grid: Grid | None = None  # if the measured model has it only as integers


def coarseness(scope: Scope) -> int:
    """How many quantisers and weights of fewer than 32 bits a graph has. The finer of two is the reference."""
    elements = [ELEMENTS.get(tensor.element) for name in weight_names(scope) if (tensor := find_stored(scope, name))]
    narrow = sum(1 for each in elements if each and 0 < each.bits < 32 and each.dtype != bool)
    return narrow + sum(has_trait(node, Trait.QUANTISER) for node in scope.nodes)


def own_partners(scope: Scope) -> dict[str, Partner]:
    """For a model that is compared with itself."""
    made = scope.producers.items()
    return {name: Partner(name, Trust.SURE, nodes[0]) for name, nodes in made if not is_constant(nodes[0])}


def partners(pairs: Correspondence) -> dict[str, Partner]:
    """By name in the new model, with the old one as the reference. It needs the locks of both.

    A name or a module in common is one witness for a pair, and the same neighbours are another.
    """
    old, new = Flow(pairs.old.main), Flow(pairs.new.main)
    matched = {
        name: found[1]
        for (scope, name), found in pairs.values.items()
        if scope is old.scope and name in scope.producers
    }
    outputs = pairs.outputs[old.scope]
    named = _namesakes(pairs, matched) | outputs
    if 2 * len(named) < len(old.nodes):
        named = _joined(named, _module_outputs(old, new))
    chosen = _joined(named, matched)
    neighbours = _Neighbours(old, new, chosen | pairs.inputs[old.scope])
    taken, found = set(chosen.values()), {}
    for name, each in chosen.items():
        if (node := old.maker(name)) is None or is_constant(node) or each not in new.scope.producers:
            continue
        witnesses = (name in named) + neighbours.agree(name, each)
        trust = Trust.SURE if name in outputs else list(Trust)[witnesses]
        absorbed = old.only_reader(name, Trait.CLAMPS)
        if absorbed and absorbed not in chosen:  # a quantiser's clamping, or a fused operator, now does its work
            name = absorbed
        elif _has_absorbed(old, new, name, each):
            node = old.maker(node.inputs[0]) or node
        later = new.after_round_trip(each)
        each = later if later and later not in taken and not old.after_round_trip(name) else each
        grid = grid_of(new.scope, each) if grid_of(old.scope, name) is None else None
        found[each] = Partner(name, trust, node, grid)
    return found


def _has_absorbed(old: Flow, new: Flow, name: str, each: str) -> bool:
    """Whether the new model has only the operator before a clamp, under the name of the clamp's output."""
    clamp, other = old.maker(name), new.maker(each)
    before = old.maker(clamp.inputs[0]) if clamp and clamp.inputs and has_trait(clamp, Trait.CLAMPS) else None
    return bool(before and other and not has_trait(other, Trait.CLAMPS) and before.op_type in other.op_type)


def _joined(first: dict[str, str], more: dict[str, str]) -> dict[str, str]:
    """No value of either model is paired twice."""
    joined, taken = dict(first), set(first.values())
    for name, each in more.items():
        if name not in joined and each not in taken:
            joined[name] = each
            taken.add(each)
    return joined


def _namesakes(pairs: Correspondence, matched: dict[str, str]) -> dict[str, str]:
    """None, unless names agree with the structure."""
    old, new = pairs.old.main, pairs.new.main
    shared = [name for name in matched if new.producer(name) in pairs.sources]
    if sum(matched[name] == name for name in shared) < _TRUSTED_SHARE * len(shared):
        return {}
    return {name: each for name in old.producers for each in (name + _QUANTISED, name) if each in new.producers}


def _module_outputs(old: Flow, new: Flow) -> dict[str, str]:
    """Of the modules that give one tensor in both."""
    ours, theirs, found = Modules(old), Modules(new), dict[str, str]()
    own = ours.find(ours.paths)
    for path, nodes in theirs.find(own).items():
        names = [name for name in ours.exits(own[path]) if name in old.data]
        others = [name for name in theirs.exits(nodes) if name in new.data]
        if len(names) == len(others) == 1:
            found.setdefault(old.source(names[0]), new.source(others[0]))
    return found


class _Neighbours:
    """Quantisers and casts are looked through."""

    def __init__(self, old: Flow, new: Flow, chosen: dict[str, str]) -> None:
        self._old, self._new = old, new
        self._pairs = {self._sources(*pair) for pair in chosen.items()}

    def _sources(self, name: str, each: str) -> tuple[str, str]:
        return self._old.source(name, Trait.CASTS), self._new.source(each, Trait.CASTS)

    def agree(self, name: str, each: str) -> bool:
        """Whether two values are made from paired values, and paired values are made from them."""
        name, each = self._sources(name, each)
        ours, theirs = self._old.scope.producer(name), self._new.scope.producer(each)
        if not (ours and theirs):
            return ours is theirs
        read = [[n for n in node.reads if n in flow.data] for node, flow in ((ours, self._old), (theirs, self._new))]
        users = self._old.users(name, Trait.CASTS), self._new.users(each, Trait.CASTS)
        made = [[n for node in nodes for n in node.outputs[:1]] for nodes in users]
        return self._correspond(*read) and self._correspond(*made)

    def _correspond(self, names: list[str], others: list[str]) -> bool:
        ours = {self._old.source(name, Trait.CASTS) for name in names}
        theirs = {self._new.source(name, Trait.CASTS) for name in others}
        return len(ours) == len(theirs) and all(
            (name in theirs and (name, name) in self._pairs) or any((name, each) in self._pairs for each in theirs)
            for name in ours
        )


def grid_of(scope: Scope, name: str) -> Grid | None:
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
