import itertools
import operator

from hypothesis import given, settings
from hypothesis import strategies as st

from onnxlens.core.graph import dims

OPERATIONS = {
    dims.add: operator.add,
    dims.subtract: operator.sub,
    dims.multiply: operator.mul,
    dims.minimum: min,
    dims.maximum: max,
}
POINTS = [dict(zip("ab", point, strict=True)) for point in itertools.product([0, 1, 2, 7], repeat=2)]
trees = st.recursive(
    st.sampled_from(["a", "b"]) | st.integers(-3, 5),
    lambda inner: (
        st.tuples(st.sampled_from(list(OPERATIONS)), inner, inner)
        | st.tuples(st.just(dims.floor_divide), inner, st.sampled_from([1, 2, 3, 4, -2]))
    ),
    max_leaves=8,
)


def build(tree):
    return tree[0](build(tree[1]), build(tree[2])) if isinstance(tree, tuple) else tree


def compute(tree, point):
    if isinstance(tree, tuple):
        return OPERATIONS.get(tree[0], operator.floordiv)(compute(tree[1], point), compute(tree[2], point))
    return point.get(tree, tree)


@settings(max_examples=400)
@given(trees, trees)
def test_simplifying_keeps_the_value_and_proofs_are_sound(tree, other):
    built, proven = build(tree), dims.at_most(build(tree), build(other))
    for point in POINTS if built is not None else ():
        assert eval(str(built), dict(point)) == dims.substitute(built, point) == compute(tree, point)
        assert not proven or compute(tree, point) <= compute(other, point)


def test_equal_things_are_spelled_alike():
    length = dims.add("seq", "past")
    assert length == "past + seq"
    assert dims.floor_divide(dims.product(["batch", length, 8]), dims.multiply(length, 2)) == "4*batch"
    assert dims.maximum(dims.minimum("seq", 512), "seq") == "seq"
    assert dims.ceil_divide(dims.ceil_divide("h", 2), 2) == "(h + 3)//4"


def test_a_name_is_never_parsed():
    assert dims.multiply("past + 1", 2) == "2*(past + 1)"
    assert dims.names_in(dims.multiply("past + 1", 2)) == {"past + 1"}
