"""Nodes that give back what they are given."""

from onnxlens.core.graph.constants import find_constant
from onnxlens.core.transform.passes.layouts import RESHAPED
from onnxlens.core.transform.passes.matching import Match, Patterns, Rewrite

NOOPS = Patterns()
_TITLE = "No-ops removed"
_NEUTRAL = {"Add": 0, "Sub": 0, "Or": 0, "Mul": 1, "Div": 1, "Pow": 1, "And": 1}
_MOST_COMPARED = 2**20  # elements; a larger operand is a weight, and is left unread


def _same_shape(match: Match, key: str = "x") -> bool:
    shape = match.shape(key)
    return shape is not None and None not in shape and shape == match.shape("result")


def _all_equal(match: Match, key: str, number: int) -> bool:
    tensor = find_constant(match.root.scope, match[key])
    if tensor is None or not 0 < tensor.size <= _MOST_COMPARED:
        return False
    return bool(tensor.elements(0, 1)[0] == number and (tensor.array() == number).all())


def _fits_into(match: Match, small: str, large: str) -> bool:
    """Whether broadcasting the one against the other leaves the other's shape."""
    inner, outer = match.shape(small), match.shape(large)
    if inner is None or len(inner) > len(outer or ()):
        return False
    return all(a == 1 or (a is not None and a == b) for a, b in zip(inner[::-1], (outer or ())[::-1], strict=False))


@NOOPS.add(_TITLE, "Identity(x)", since=1)
@NOOPS.add(_TITLE, "first = Not(x); Not(first)", "first = -x; -first", since=1, shared=("first",))
def identity(match: Match) -> str:
    return match["x"]


@NOOPS.add(_TITLE, "Dropout(x, ...)", since=1)
def dropout(match: Match) -> str | None:
    if (match.root.scope.opset("") or 0) < 7:
        return match["x"] if match.attribute("is_test") else None
    training = match.operand(2, "training_mode")
    return match["x"] if training is not None and not any(training) else None


@NOOPS.add(_TITLE, "(Cast | CastLike)(x, ...)", since=6)
def cast(match: Match) -> str | None:
    return match["x"] if match.element("x") and match.element("x") == match.element("result") else None


@NOOPS.add(_TITLE, "(Reshape | Flatten | Expand | Tile | Squeeze)(x, ...)", since=1)
@NOOPS.add(_TITLE, f"first = {RESHAPED}; (Reshape | Squeeze | Unsqueeze)(first, ...)", since=1, shared=("first",))
def same_shape(match: Match) -> str | None:
    return match["x"] if _same_shape(match) else None


@NOOPS.add(_TITLE, "Transpose(x)", since=1)
def transpose(match: Match) -> str | None:
    perm = match.attribute("perm")
    return match["x"] if perm and perm == sorted(perm) else None


@NOOPS.add(_TITLE, "Slice(x, ...)", since=1)
def whole_slice(match: Match) -> str | None:
    steps = match.operand(4, "steps")
    return match["x"] if steps is not None and set(steps) <= {1} and _same_shape(match) else None


@NOOPS.add(_TITLE, "Pad(x, ...)", since=2)
def pad(match: Match) -> str | None:
    pads = match.operand(1, "pads")
    return match["x"] if pads and not any(pads) else None


@NOOPS.add(_TITLE, "(Concat | Sum | Max | Min | Mean)(x)", since=1)
def single_input(match: Match) -> str | None:
    return match["x"] if len(match.root.inputs) == 1 else None


@NOOPS.add(_TITLE, "Split(x, ...)", since=1)
def single_output(match: Match) -> str | None:
    return match["x"] if len(match.root.outputs) == 1 else None


@NOOPS.add("Empty inputs of Concat dropped", "Concat(...)")
def empty_parts(match: Match) -> Rewrite | None:
    axis, shapes = match.attribute("axis"), [match.shape(k) for k in range(len(match.root.inputs))]
    if axis is None or not all(-len(shape) <= axis < len(shape) for shape in shapes if shape is not None):
        return None
    kept = [match[k] for k, shape in enumerate(shapes) if shape is None or shape[axis] != 0]
    return Rewrite("Concat", kept, like=match.root) if 0 < len(kept) < len(shapes) else None


@NOOPS.add(_TITLE, f"({' | '.join(_NEUTRAL)})(x, const(neutral))")
def neutral_operand(match: Match) -> str | None:
    is_neutral = _fits_into(match, "neutral", "x") and _all_equal(match, "neutral", _NEUTRAL[match.root.op_type])
    return match["x"] if is_neutral else None


@NOOPS.add(_TITLE, "Where(const(condition), yes, no)")
def decided_where(match: Match) -> str | None:
    for taken, other, truth in (("yes", "no", 1), ("no", "yes", 0)):
        keeps_shape = _fits_into(match, "condition", taken) and _fits_into(match, other, taken)
        if keeps_shape and _all_equal(match, "condition", truth):
            return match[taken]
    return None
