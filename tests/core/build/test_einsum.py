import numpy as np
import pytest

from onnxlens import BuildError, EinsumGraph, Error
from support.transforming import full_check, on_runtime, operators

RANDOM = np.random.default_rng(0)
UNARY = {
    "relu": lambda x: np.maximum(x, 0),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "tanh": np.tanh,
    "exp": np.exp,
    "log": np.log,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "neg": np.negative,
    "not": np.logical_not,
}
BINARY = {name: getattr(np, name) for name in ("add", "subtract", "multiply", "divide")}
BINARY |= {"max": np.maximum, "min": np.minimum, "and": np.logical_and, "or": np.logical_or}
REDUCTIONS = ("sum", "max", "min", "mean", "prod")


def computed(graph, inputs):
    full_check(model := graph.build())
    return on_runtime(model, {graph.names[name]: value for name, value in inputs.items()})


@pytest.mark.parametrize("opset", [13, 18, 21])
@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "int64", "bool"])
def test_every_operation_matches_numpy(opset, dtype):
    inputs = {"a": np.array([[-2, 0, 3], [1, 2, -1]]).astype(dtype), "b": np.array([2, 1, -3]).astype(dtype)}
    a, b = (value.astype(np.float64) for value in inputs.values())
    g = EinsumGraph(opset=opset, dtype=dtype)
    g.tensor("a", ["n", 3])
    g.tensor("b", [3])
    with np.errstate(all="ignore"):
        expected = {g.apply(name, "a", output=f"of_{name}"): function(a) for name, function in UNARY.items()}
    expected |= {g.apply(name, "a", "b", output=f"with_{name}"): function(a, b) for name, function in BINARY.items()}
    for name in REDUCTIONS:
        for label, axes, keep in (("last", [-1], False), ("all", None, True), ("none", [], False)):
            result = g.reduce(name, "a", axes, output=f"{name}_{label}", keepdims=keep)
            expected[result] = getattr(np, name)(a, axis=axes if axes is None else tuple(axes), keepdims=keep)
    expected[g.einsum("ij,j->i", "a", "b", output="product")] = a @ b
    g.output(*expected)
    actual = computed(g, inputs)
    for name, value in expected.items():
        assert actual[name].shape == value.shape, name
        np.testing.assert_allclose(actual[name].astype(np.float64), value, rtol=1e-5, err_msg=name)
    assert (actual["with_and"].dtype, actual["max_last"].dtype, actual["with_divide"].dtype.kind) == (bool, dtype, "f")


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("ij,jk", [(2, 3), (3, 4)]),
        ("ba", [(2, 3)]),
        ("ii->i", [(3, 3)]),
        ("ii", [(3, 3)]),
        ("i, i ->", [(3,), (3,)]),
        (",i->i", [(), (3,)]),
        ("aB,Bb,bA", [(2, 3), (3, 4), (4, 5)]),
        ("...ij,...jk->...ik", [(5, 6, 2, 3), (6, 3, 4)]),
    ],
)
def test_equations_mean_what_they_do_in_numpy(equation, shapes):
    g = EinsumGraph()
    inputs = {g.tensor(f"t{k}", shape): RANDOM.random(shape, np.float32) for k, shape in enumerate(shapes)}
    g.output(g.einsum(equation, *inputs, output="out"))
    expected = np.einsum(equation, *inputs.values())
    np.testing.assert_allclose(computed(g, inputs)["out"], expected, 1e-5)
    assert g.build().outputs[0].shape == expected.shape


def test_a_rule_with_names_from_logic():
    g = EinsumGraph("friends")
    for name in ("unused", "friend[x, z]", "knows[x, y]", "knows(x y)"):
        g.tensor(name, ["x", "y"] if "(" in name else None, bool)
    g.tensor("knows_x_y", ["y", "z"])
    g.apply("or", "knows(x y)", "knows[x, y]", output="either")
    g.einsum("xy,yz->xz", "either", "knows_x_y", output="friend[x, z]")
    g.apply("multiply", "friend[x, z]", g.constant("½", 0.5), output="2nd")
    g.output("2nd", "friend[x, z]")
    model = g.build()
    assert [(each.name, each.doc_string, each.shape) for each in (*model.inputs, *model.outputs)] == [
        ("knows_x_y_1", "knows[x, y]", ("x", "y")),
        ("knows_x_y_2", "knows(x y)", ("x", "y")),
        ("knows_x_y", "knows_x_y", ("y", "z")),
        ("t_2nd", "2nd", ("x", "z")),
        ("friend_x_z", "friend[x, z]", ("x", "z")),
    ]
    assert (model.graph.name, model.opsets[""], model.value("either").doc_string) == ("friends", 13, "either")
    assert operators(model) == ["Or", "Cast", "Einsum", "Cast", "Cast", "Mul"]
    knows = np.eye(3, k=1, dtype=bool)
    outputs = computed(g, {"knows[x, y]": knows, "knows(x y)": knows, "knows_x_y": knows.astype(np.float32)})
    assert outputs["t_2nd"].tolist() == (np.eye(3, k=2) / 2).tolist()


MISTAKES = {
    "no operation 'sigmod'. Did you mean 'sigmoid'": lambda g: g.apply("sigmod", "a", output="c"),
    "no reduction 'add'": lambda g: g.reduce("add", "a", output="c"),
    "takes 2 tensors, not 1": lambda g: g.apply("max", "a", output="c"),
    "no tensor 'z'": lambda g: g.apply("add", "b", "z", output="c"),
    "cannot be broadcast": lambda g: g.apply("add", "a", "b", output="c"),
    "from -2 to 1": lambda g: g.reduce("sum", "a", [2], output="c"),
    "name one twice": lambda g: g.reduce("sum", "a", [1, -1], output="c"),
    "has 1 term for 2 tensors": lambda g: g.einsum("ij->i", "a", "b", output="c"),
    "only letters": lambda g: g.einsum("i1->i", "a", output="c"),
    "gives 'k', which no input has": lambda g: g.einsum("ij->k", "a", output="c"),
    "gives 'i' twice": lambda g: g.einsum("ij->ii", "a", output="c"),
    "'ijk' for 'a', which has 2 axes": lambda g: g.einsum("ijk->i", "a", output="c"),
    "'j' as 3 in 'a' and as 4 in 'b'": lambda g: g.einsum("ij,j->i", "a", "b", output="c"),
    "from itself": lambda g: g.apply("neg", "b", output="b"),
    "Nothing computes 'b'": lambda g: g.output("b"),
    "no nodes": lambda g: g.build(),
}


@pytest.mark.parametrize(("reason", "mistake"), MISTAKES.items(), ids=MISTAKES)
def test_a_mistake_is_clear_and_leaves_nothing(reason, mistake):
    g = EinsumGraph()
    g.tensor("a", [2, 3])
    g.tensor("b", [4], bool)
    with pytest.raises(Error, match=reason):
        mistake(g)
    g.output(g.apply("neg", "a", output="c"))
    assert (operators(g.build()), [each.name for each in g.build().inputs]) == (["Neg"], ["a"])


def test_other_types_are_refused():
    with pytest.raises(BuildError, match="not float16"):
        EinsumGraph(dtype="float16")


def test_quantifiers_over_nothing():
    graph = EinsumGraph()
    graph.tensor("holds[x]", dtype=bool)
    graph.output(graph.reduce("max", "holds[x]", output="some"), graph.reduce("min", "holds[x]", output="all"))
    assert on_runtime(graph.build(), {"holds_x": np.zeros(0, bool)}) == {"some": False, "all": True}
