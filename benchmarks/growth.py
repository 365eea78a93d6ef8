"""Each operation on each way in which a model can be large, at one size and at ten times that.

It prints the ratios of processor time. Linear is 10, and one over 20 is marked.

    growth.py [--size N] [WORD...]     only the ways or the operations that are named
"""

import argparse
import gc
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from onnx import FunctionProto, GraphProto, NodeProto, helper
from onnx.helper import make_node

import onnxlens
from onnxlens import Model

UNARY = ("Relu", "Sin", "Tanh")
NOISE = 0.02  # seconds: a shorter time counts as this
Work = Callable[[], object]


def value(name: str) -> object:
    return helper.make_tensor_value_info(name, 1, ["N", 4])


def model(nodes: list[NodeProto], inputs: list[str], outputs: list[str], *functions: FunctionProto) -> Model:
    for number, node in enumerate(nodes):
        node.name = f"n{number}"
    graph = helper.make_graph(nodes, "g", [*map(value, inputs)], [*map(value, outputs)])
    imports = [helper.make_opsetid(*each) for each in (("", 17), ("local", 1), ("ai.onnx.ml", 3))]
    return onnxlens.load(helper.make_model(graph, opset_imports=imports, functions=functions, ir_version=9))


def chain(n: int) -> list[NodeProto]:
    return [make_node(UNARY[k % 3], [f"v{k}"], [f"v{k + 1}"]) for k in range(n)]


def fan_out(n: int) -> Model:
    nodes = [make_node("Relu", ["v0"], ["a0"]), make_node("Sin", ["a0"], ["b"])]
    nodes += [make_node(("Add", "Mul")[k % 2], [f"a{k}", "b"], [f"a{k + 1}"]) for k in range(n)]
    return model(nodes, ["v0"], [f"a{n}"])


def fan_in(n: int) -> Model:
    nodes = [make_node("LeakyRelu", ["v0"], [f"a{k}"], alpha=k / n) for k in range(n)]
    return model([*nodes, make_node("Sum", [each.output[0] for each in nodes], ["y"])], ["v0"], ["y"])


def inputs(n: int) -> Model:
    nodes = [make_node("Add", [f"v{k}", f"x{k}"], [f"v{k + 1}"]) for k in range(n)]
    return model(nodes, ["v0", *(f"x{k}" for k in range(n))], [f"v{n}"])


def subgraphs(n: int) -> Model:
    def branch(k: int, op_type: str) -> GraphProto:
        name = f"{op_type}{k}"
        return helper.make_graph([make_node(op_type, [f"v{k}"], [name])], "b", [], [value(name)])

    nodes = [make_node("ReduceSum", ["v0"], ["s"], keepdims=0), make_node("IsNaN", ["s"], ["c"])]
    branches = ({"then_branch": branch(k, "Abs"), "else_branch": branch(k, "Neg")} for k in range(n))
    nodes += [make_node("If", ["c"], [f"v{k + 1}"], **both) for k, both in enumerate(branches)]
    return model(nodes, ["v0"], [f"v{n}"])


def functions(n: int) -> Model:
    body, imports = [make_node("Sin", ["a"], ["b"])], [helper.make_opsetid("", 17)]
    defined = [helper.make_function("local", f"F{k}", ["a"], ["b"], body, imports) for k in range(n)]
    calls = [make_node(f"F{k}", [f"v{k}"], [f"v{k + 1}"], domain="local") for k in range(n)]
    return model(calls, ["v0"], [f"v{n}"], *defined)


def trees(n: int) -> Model:
    """Ten times `n` stumps."""
    ids = np.arange(10 * n)
    repeated = {"nodes_nodeids": [0, 1, 2], "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"], "nodes_values": [0.5] * 3}
    repeated |= {"nodes_featureids": [1, 0, 0], "nodes_truenodeids": [1, 0, 0], "nodes_falsenodeids": [2, 0, 0]}
    repeated |= {"target_nodeids": [1, 2], "target_ids": [0, 3], "target_weights": [1.0, 2.0]}
    given = {name: each * len(ids) for name, each in repeated.items()}
    given |= {"nodes_treeids": ids.repeat(3).tolist(), "target_treeids": ids.repeat(2).tolist()}
    forest = make_node("TreeEnsembleRegressor", ["v1"], ["y"], domain="ai.onnx.ml", n_targets=4, **given)
    return model([*chain(1), forest], ["v0"], ["y"])


def edits(n: int) -> Model:
    """A history of `n` steps."""
    edited = model(chain(n), ["v0"], [f"v{n}"])
    for node in list(edited.nodes)[1:]:
        node.op_type = "Cos"
    return edited


WAYS: dict[str, Callable[[int], Model]] = {
    "depth": lambda n: model(chain(n), ["v0"], [f"v{n}"]),
    "fan-in": fan_in,
    "fan-out": fan_out,
    "inputs": inputs,
    "outputs": lambda n: model(chain(n), ["v0"], [f"v{k + 1}" for k in range(n)]),
    "subgraphs": subgraphs,
    "functions": functions,
    "trees": trees,
    "edits": edits,
}


def operations(subject: Model, folder: Path) -> dict[str, Work]:
    """In an order in which each can follow the one before."""
    given, path = onnxlens.sample_inputs(subject), folder / "m.onnx"
    other: list[Model] = []

    def undone(transform: Callable[[], onnxlens.Report]) -> Work:
        return lambda: transform().changed and subject.undo()

    def step() -> None:
        debugger = onnxlens.Debugger(subject, given)
        while debugger.step():
            pass

    return {
        "save": lambda: subject.save(path),
        "open": lambda: (other.append(onnxlens.load(path)), other[0].problems),
        "picture": lambda: onnxlens.render(subject, folder / "m.svg", essential=True),
        "all-open": lambda: onnxlens.render(subject, folder / "m.svg", expand=True),
        "page": lambda: onnxlens.render(subject, folder / "m.html"),
        "search": lambda: subject.find("n1 shape:4"),
        "reshape": lambda: (subject.set_type("v0", shape=["B", 4]), subject.problems, subject.undo()),
        "run": lambda: onnxlens.run(subject, given),
        "step": step,
        "cost": lambda: onnxlens.cost(subject, {"N": 1}),
        "diff": lambda: onnxlens.diff(subject, other[0]),
        "compare": lambda: onnxlens.compare(subject, other[0], given),
        "simplify": undone(lambda: onnxlens.simplify(subject)),
        "fp16": undone(lambda: onnxlens.convert_precision(subject, "fp16")),
        "opset": undone(lambda: onnxlens.convert_opset(subject, 21)),
        "replace": undone(lambda: onnxlens.replace(subject, "Sin(x)", "Cos(x)")),
        "undo-all": lambda: [*iter(lambda: bool(subject.undo()), False)],
    }


def seconds(way: str, size: int, chosen: set[str]) -> dict[str, float]:
    found = {}
    with tempfile.TemporaryDirectory() as folder:
        subject = WAYS[way](size)
        assert subject.problems is not None
        every = operations(subject, Path(folder))
        for name, work in every.items():
            if name in chosen | {"save", "open"} or not chosen & every.keys():
                gc.collect()
                start = time.process_time()
                work()
                found[name] = time.process_time() - start
    return found


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--size", type=int, default=150)
    given = parser.parse_args()
    chosen, is_missed = set(given.words), False
    for way in [each for each in WAYS if each in chosen] or WAYS:
        seconds(way, 10, chosen)  # for the imports
        small, large = (seconds(way, size, chosen) for size in (given.size, 10 * given.size))
        ratios = {name: each / max(small[name], NOISE) for name, each in large.items()}
        cells = (f"{name} {ratio:.0f}" + f" (! {large[name]:.1f} s)" * (ratio > 20) for name, ratio in ratios.items())
        print(f"{way}: {', '.join(cells)}", flush=True)
        is_missed |= max(ratios.values()) > 20
    return is_missed


if __name__ == "__main__":
    sys.exit(main())
