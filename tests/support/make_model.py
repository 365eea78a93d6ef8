#!/usr/bin/env python3
"""Write large, valid ONNX models for scale tests.

    make_model.py deep OUT.onnx --layers 126     a Llama-style decoder, about 226 nodes a layer
    make_model.py deep OUT.onnx --nameless       the same with every name hierarchy removed
    make_model.py heavy OUT.onnx --gigabytes 16  MatMul chain whose weights are in OUT.onnx.data

The heavy model's data file is sparse (all zeros), so it takes no room on disk.
"""

import argparse
from pathlib import Path

import onnx
from onnx import TensorProto, helper

TEMPLATE = Path(__file__).resolve().parent / "models" / "decoder-2.onnx"
LAYER_INPUT = "/model/layers.0/Add_1_output_0"
LAYER_OUTPUT = "/model/layers.1/Add_1_output_0"


def deep(layers: int) -> onnx.ModelProto:
    """Repeat the last layer of the two-layer decoder until there are `layers` of them."""
    model = onnx.load(TEMPLATE)
    graph = model.graph
    nodes = list(graph.node)
    scoped = [i for i, node in enumerate(nodes) if node.name.startswith("/model/layers.1/")]
    layer = nodes[scoped[0] : scoped[-1] + 1]
    head, tail = nodes[: scoped[-1] + 1], nodes[scoped[-1] + 1 :]
    used = {name for node in layer for name in node.input}
    weights = [tensor for tensor in graph.initializer if tensor.name in used]
    caches_in = [value for value in graph.input if value.name.startswith("past_key_values.1.")]
    caches_out = [value for value in graph.output if value.name.startswith("present.1.")]
    own = {name for node in layer for name in node.output}
    own |= {item.name for item in (*weights, *caches_in)}

    def numbered(name: str, k: int) -> str:
        for stem in ("layers.", "past_key_values.", "present."):
            if f"{stem}1" in name:
                return name.replace(f"{stem}1", f"{stem}{k}", 1)
        return f"{name}_{k}"

    previous = LAYER_OUTPUT
    for k in range(2, layers):
        names = {name: numbered(name, k) for name in own} | {LAYER_INPUT: previous}
        for node in layer:
            copy = onnx.NodeProto()
            copy.CopyFrom(node)
            copy.name = numbered(node.name, k)
            copy.input[:] = [names.get(name, name) for name in node.input]
            copy.output[:] = [names[name] for name in node.output]
            head.append(copy)
        for field, items in ((graph.initializer, weights), (graph.input, caches_in), (graph.output, caches_out)):
            for item in items:
                field.append(item)
                field[-1].name = names[item.name]
        previous = names[LAYER_OUTPUT]
    for node in tail:
        node.input[:] = [previous if name == LAYER_OUTPUT else name for name in node.input]
    del graph.node[:]
    graph.node.extend(head + tail)
    return model


def strip_names(model: onnx.ModelProto) -> None:
    """Leave nodes unnamed and number the inner values, as older exporters do."""
    graph = model.graph
    numbers = {value.name: value.name for value in (*graph.input, *graph.output)} | {"": ""}

    def number(name: str) -> str:
        return numbers.setdefault(name, str(len(numbers)))

    for tensor in graph.initializer:
        tensor.name = number(tensor.name)
    for node in graph.node:
        node.ClearField("name")
        node.input[:] = [number(name) for name in node.input]
        node.output[:] = [number(name) for name in node.output]


def heavy(gigabytes: float, data: Path) -> onnx.ModelProto:
    """A chain of 4096 x 4096 float32 MatMuls, 64 MiB each, stored in `data`."""
    width = 4096
    size = width * width * 4
    count = round(gigabytes * 2**30 / size)
    with data.open("wb") as file:
        file.truncate(count * size)
    nodes, weights = [], []
    for k in range(count):
        weight = TensorProto(name=f"layers.{k}.weight", data_type=TensorProto.FLOAT, dims=[width, width])
        weight.data_location = TensorProto.EXTERNAL
        for key, value in (("location", data.name), ("offset", k * size), ("length", size)):
            weight.external_data.add(key=key, value=str(value))
        weights.append(weight)
        nodes.append(helper.make_node("MatMul", [f"h{k}", weight.name], [f"m{k}"], f"/layers.{k}/MatMul"))
        nodes.append(helper.make_node("LeakyRelu", [f"m{k}"], [f"h{k + 1}"], f"/layers.{k}/LeakyRelu", alpha=0.1))
    first, last = (helper.make_tensor_value_info(f"h{k}", TensorProto.FLOAT, ["batch", width]) for k in (0, count))
    graph = helper.make_graph(nodes, "heavy", [first], [last], weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kind", choices=["deep", "heavy"])
    parser.add_argument("out", type=Path)
    parser.add_argument("--layers", type=int, default=126)
    parser.add_argument("--nameless", action="store_true")
    parser.add_argument("--gigabytes", type=float, default=16)
    args = parser.parse_args()
    if args.kind == "deep":
        model = deep(args.layers)
    else:
        model = heavy(args.gigabytes, args.out.with_name(args.out.name + ".data"))
    if args.nameless:
        strip_names(model)
    args.out.write_bytes(model.SerializeToString())
    print(f"{args.out}: {len(model.graph.node):,} nodes")


if __name__ == "__main__":
    main()
