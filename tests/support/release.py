"""What a release promises, as data: its public signatures, its flags and what its transforms make."""

import hashlib
import importlib
import inspect
import typing

import numpy as np
import onnx
import typer

import onnxlens
from onnxlens.assets import EXAMPLE_MODEL
from onnxlens.cli import _SUBCOMMANDS

TRANSFORMS = {
    "simplify": onnxlens.simplify,
    "simplify with all passes": lambda model: onnxlens.simplify(model, add=["functions", "defaults", "tanh_gelu"]),
    "set_dims": lambda model: onnxlens.set_dims(model, dict.fromkeys(_dimension_names(model), 2)),
    "make_dynamic": lambda model: onnxlens.make_dynamic(model, verify=False),
    **{f"opset {n}": lambda model, n=n: onnxlens.convert_opset(model, n) for n in (10, 13, 21)},
    **{
        name: lambda model, name=name: onnxlens.convert_precision(model, name, verify=False)
        for name in ("fp16", "bf16", "fp32", "int8", "int4")
    },
}


def _dimension_names(model):
    return [dim for value in model.inputs for dim in value.shape or () if isinstance(dim, str)]


def outline(graph):
    """A graph's nodes, wiring and weights' types. Folded numbers are left out: processors round them differently."""

    def attribute(each):
        if each.HasField("g"):
            return each.name, outline(each.g)
        return each.name, (each.t.data_type, *each.t.dims) if each.HasField("t") else each.SerializeToString()

    nodes = [(n.name, n.op_type, *n.input, "→", *n.output, *map(attribute, n.attribute)) for n in graph.node]
    return nodes, [(each.name, each.data_type, *each.dims) for each in getattr(graph, "initializer", ())]


def transform_digests(path):
    """By transform, a digest of its default result. One that refuses the model promises nothing, and has none."""
    digests = {}
    for name, transform in TRANSFORMS.items():
        try:
            model = onnxlens.load(path)
            transform(model)
            proto = onnx.ModelProto.FromString(model.to_bytes(force=True))
        except onnxlens.Error:
            continue
        whole = [outline(each) for each in (proto.graph, *proto.functions)], proto.ir_version, dict(model.opsets)
        digests[name] = hashlib.sha256(ascii(whole).encode()).hexdigest()[:8]
    return digests


def _parameters(function):
    def default(value):
        return repr(value) if isinstance(value, bool | int | float | str | tuple | None) else "…"

    return [
        [each.name, each.kind.name, *([] if each.default is each.empty else [default(each.default)])]
        for each in inspect.signature(function).parameters.values()
        if not each.name.startswith("_")
    ]


def _members(label, kind, instance=None):
    """Those that our own classes define, each with its parameters if it is a method."""
    ours = [base for base in kind.__mro__ if base.__module__.startswith("onnxlens")]
    names = {name for base in ours for name in (*vars(base), *getattr(base, "__annotations__", ()))}
    names |= set(getattr(instance, "__dict__", ()))
    found = {}
    for name in sorted(names):
        member = inspect.getattr_static(kind, name, None)
        if name in ("__len__", "__bool__", "__getitem__") or not name.startswith("_"):
            found[f"{label}.{name}"] = _parameters(member)[1:] if inspect.isfunction(member) else None
    return found


def _handed_out():
    """Objects of classes that have no public name, by how a program gets one."""
    model, other = onnxlens.load(EXAMPLE_MODEL), onnxlens.load(EXAMPLE_MODEL)
    inputs, schema = onnxlens.sample_inputs(model), onnxlens.operators.find("Conv")
    report, kernels, nodes = onnxlens.convert_precision(other, "fp16"), onnxlens.KernelRegistry(), []

    @kernels.kernel("Relu")
    def relu(node):
        nodes.append(node)
        return lambda x: np.maximum(x, 0)

    onnxlens.run(model, inputs, kernels=kernels)
    cost, diff = onnxlens.cost(model), onnxlens.diff(model, other)
    comparison = onnxlens.compare(model, other, inputs)
    return {
        "operators": onnxlens.operators,
        "a schema": schema,
        "a schema's input": schema.inputs[0],
        "a schema's attribute": schema.attributes["group"],
        "a kernel's node": nodes[0],
        "a cost": cost,
        "a tally": cost.operators["Conv"],
        "a deviation": report.deviations[0],
        "a diff": diff,
        "a difference": diff.differences[0],
        "a comparison's row": comparison[0],
    }


def public_surface():
    """By name, the parameters of each function and method, and None for anything else."""
    from onnxlens.widgets.view import View

    found = {}
    for module in (onnxlens, onnxlens.backend):
        for name in module.__all__:
            item, label = getattr(module, name), f"{module.__name__}.{name}"
            found[label] = _parameters(item) if inspect.isroutine(item) else None
            if inspect.isclass(item):
                found |= _members(label, item)
                found |= {f"{label} is a {base.__name__}": None for base in item.__mro__ if _is_public(base)}
                if name in ("Debugger", "EinsumGraph", "GraphBuilder", "KernelRegistry", "Progress"):
                    found[label] = _parameters(item)
    for label, item in _handed_out().items():
        found |= _members(label, type(item), item)
    return found | _members("a view", View)


def _is_public(kind):
    return kind.__name__ in onnxlens.__all__ or kind.__module__ in ("builtins", "collections.abc")


def _choices(hint):
    parts = typing.get_args(hint)
    return list(parts) if typing.get_origin(hint) is typing.Literal else [c for part in parts for c in _choices(part)]


def command_line():
    """By subcommand and flag: how many values it takes, whether it is required, its default and its choices."""
    found = {}
    for name in _SUBCOMMANDS:
        app = typer.Typer(add_completion=False)
        command = app.command(name)(importlib.import_module(f"onnxlens.cli.{name}").command)
        hints = typing.get_type_hints(command)
        for position, each in enumerate(typer.main.get_command(app).params):
            flags = [*each.opts, *each.secondary_opts] if each.param_type_name == "option" else [f"argument {position}"]
            described = {"values": each.nargs, "required": each.required, "default": repr(each.default)}
            for flag in flags:
                found[f"{name} {flag}"] = described | {"choices": _choices(hints[each.name])}
    return found
