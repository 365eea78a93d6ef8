"""Constants in another layer. Each keeps its own weights: what is repeated is what was done to them."""

from dataclasses import dataclass, field
from typing import NamedTuple

from onnxlens.core.edit.editor import Editor, Formula
from onnxlens.core.edit.literals import add_named_constant
from onnxlens.core.edit.repeating.counterparts import Counterparts
from onnxlens.core.edit.repeating.difference import Difference
from onnxlens.core.edit.weights import is_uniform, own_values_error, set_constant, set_initializer
from onnxlens.core.errors import EditError
from onnxlens.core.graph.constants import find_stored, same_elements
from onnxlens.core.graph.elements import element_name
from onnxlens.core.graph.index import GraphNode, Scope
from onnxlens.core.graph.tensors import Tensor
from onnxlens.core.wording import quoted

_LONGEST_SHAPE = 64  # integers; more are weights


class Origin(NamedTuple):
    """The constant that an edited or a new one was made from."""

    name: str
    tensor: Tensor
    formulas: list[Formula] | None  # None if it is not known how


@dataclass
class Constants:
    difference: Difference
    origins: dict[str, Origin] = field(default_factory=dict)
    fresh: dict[str, Tensor] = field(default_factory=dict)  # those that were made from nothing in the model
    dropped: dict[str, Tensor] = field(default_factory=dict)  # those that a node reads no more

    @property
    def sources(self) -> list[str]:
        return [*(each.name for each in self.origins.values()), *self.dropped]

    @property
    def new_weights(self) -> list[str]:
        return [name for name, tensor in self.fresh.items() if _is_weight(tensor)]


def _is_weight(tensor: Tensor) -> bool:
    is_data = "float" in element_name(tensor.element) or tensor.size > _LONGEST_SHAPE
    return is_data and not tensor.fault() and not is_uniform(tensor.array())


def _origin(difference: Difference, source: str, old: Tensor, name: str, new: Tensor) -> Origin:
    """With the formulas that lead from one tensor to the other without a gap. Some may precede a renaming."""
    for names in ([name, difference.renamed.get(name)], [name, source]):
        found = [each for each in difference.formulas if each.name in names]
        ends = zip([old, *(each.after for each in found)], [*(each.before for each in found), new], strict=True)
        if all(a.proto == b.proto or same_elements(a, b) for a, b in ends):
            return Origin(source, old, found)
    return Origin(source, old, None)


def _stored_behind(scope: Scope, name: str) -> dict[str, Tensor]:
    """A constant, or those of the node that prepares a weight, as DequantizeLinear does."""
    producer = scope.producer(name)
    names = producer.inputs if producer and producer.inputs else [name]
    found = {each: tensor for each in names if each and (tensor := find_stored(scope, each))}
    return found if len(found) == len(set(names) - {""}) else {}


def trace_constants(difference: Difference, layer: list[GraphNode]) -> Constants:
    """The model is as it was before the edit."""
    scope, result = difference.scope, Constants(difference)
    slots = [(node, k, name) for node, change in difference.changed.items() for k, name in change.inputs.items()]
    replaced = {name: node.inputs[k] for node, k, name in slots if k < len(node.inputs)}
    lost = [node.inputs[k] for node, k, _ in slots if k < len(node.inputs)]
    lost += [name for node in difference.removed for name in node.inputs]
    taken = {*replaced, *(name for state in difference.added.values() for name in state.inputs)}
    for name in lost:
        result.dropped |= {k: v for k, v in _stored_behind(scope, name).items() if taken.isdisjoint((name, k))}
    for name, (old, new) in difference.constants.items():
        if old and new:
            result.origins[name] = _origin(difference, name, old, name, new)
        elif new:
            copied = [replaced.get(name, ""), *(each for node in layer * _is_weight(new) for each in node.inputs)]
            stored = ((each, tensor) for each in dict.fromkeys(copied) if each and (tensor := find_stored(scope, each)))
            origins = (_origin(difference, each, tensor, name, new) for each, tensor in stored)
            if origin := next((each for each in origins if each.formulas is not None), None):
                result.origins[name] = origin
                result.dropped.pop(origin.name, None)
            else:
                result.fresh[name] = new
    return result


def write_constants(editor: Editor, constants: Constants, found: Counterparts, names: dict[str, str]) -> None:
    """Within a transaction: change and add them. `names` has each value's name in that layer."""
    scope = found.scope
    for name, tensor in constants.fresh.items():
        _require_no_loss(constants, scope, names, tensor)
        if names[name] in scope.inputs:
            set_initializer(editor, scope, names[name], tensor.array())
        elif scope.defines(names[name]):
            raise own_values_error(names[name])
        else:
            add_named_constant(editor, scope, names[name], tensor.array())
    for name, origin in sorted(constants.origins.items(), key=lambda item: item[0] == item[1].name):  # copies first
        new, own = constants.difference.constants[name][1], find_stored(scope, names.get(origin.name, ""))
        assert new
        if own is None:
            raise EditError(f"What it has in place of {quoted(origin.name)} is no constant.")
        is_equal = same_elements(own, origin.tensor)
        if name != origin.name:
            add_named_constant(editor, scope, names[name], (new if is_equal else own).array())
        elif not origin.formulas and same_elements(own, new):  # a weight may be twice another by chance
            continue
        else:
            _require_own(found, names[name])
            if is_equal:
                set_constant(editor, scope, names[name], new.array())
        if not is_equal and origin.formulas is None:
            raise own_values_error(names[name])
        for formula in [] if is_equal else origin.formulas or []:
            formula.apply(editor, scope, names[name])


def _require_no_loss(constants: Constants, scope: Scope, names: dict[str, str], new: Tensor) -> None:
    """A new constant that comes as one goes may have been worked out from it, as in a fusion."""
    for name, old in constants.dropped.items():
        own = find_stored(scope, names.get(name, ""))
        is_suspect = _is_weight(new) or (old.size == new.size == 1 and "float" in element_name(new.element))
        if is_suspect and name in names and not (own and same_elements(own, old)):
            raise own_values_error(names[name])


def _require_own(found: Counterparts, name: str) -> None:
    if not found.layer.members.issuperset(found.layer.scope.consumers.get(name, ())):
        raise EditError(f"It shares {quoted(name)} with nodes outside it.")
