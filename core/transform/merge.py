"""Two models joined into one."""

from collections.abc import Mapping, Sequence

from onnx import GraphProto, ModelProto, helper

from onnxlens.core.check.declared import shapes_differ
from onnxlens.core.document.model import Model, document_of
from onnxlens.core.edit.declarations import declare
from onnxlens.core.graph.index import Scope
from onnxlens.core.graph.names import Names
from onnxlens.core.graph.protos import copy_of, rename_in
from onnxlens.core.graph.tensor_fields import tensors_in
from onnxlens.core.graph.text import canonical_domain, text
from onnxlens.core.graph.traversal import fed_inputs, nodes_in
from onnxlens.core.graph.types import Dim, types_differ
from onnxlens.core.inputs.request import value_names
from onnxlens.core.progress import Progress
from onnxlens.core.transform.copying import model_from, share_tensors
from onnxlens.core.transform.dimensions import declarations, dimension_names, dims_of, with_dims
from onnxlens.core.transform.draft import Draft
from onnxlens.core.transform.opset import move_to_opset, raise_ir_version
from onnxlens.core.transform.report import TransformError, listing, some
from onnxlens.core.wording import quoted

Links = Mapping[str, str] | Sequence[tuple[str, str]]  # as pairs, one value can feed several inputs


def merge(first: Model, second: Model, connect: Links | None = None, *, progress: Progress | None = None) -> Model:
    """A new model in which values of `first` feed inputs of `second`. Neither is changed, and no weight is read.

    `connect` may be left out if `first` has one output and `second` one input; {} sets the two side by side. Outputs
    that feed `second` are outputs no longer. The older opset is raised to the newer, and clashing names get a number.
    """
    head, tail = (_draft_of(model, progress or Progress()) for model in (first, second))
    known_errors = {each.code for draft in (head, tail) for each in draft.errors()}
    links = _links(head, tail, connect)
    _align_versions(head, tail)
    _align_dimensions(head, tail, links)
    for tensor in tensors_in(tail.index.proto):
        if fault := tail.store.tensor(tensor).fault():  # its reference would be read in the first model's folder
            raise TransformError(f"The second model cannot be merged. {fault[1]}")
    proto, other = copy_of(head.index.proto), copy_of(tail.index.proto)
    share_tensors(other, tail.store, head.store)
    _join_functions(proto, other)
    _join_graphs(proto.graph, other.graph, head, tail, links)
    domains, keys = (
        {canonical_domain(each.domain) for each in proto.opset_import},
        {e.key for e in proto.metadata_props},
    )
    proto.opset_import.extend(each for each in other.opset_import if canonical_domain(each.domain) not in domains)
    proto.metadata_props.extend(each for each in other.metadata_props if each.key not in keys)
    merged = model_from(proto, head.store, document_of(first).file.data_folder)
    if errors := [each for each in merged.problems if each.severity == "error" and each.code not in known_errors]:
        raise TransformError(listing("The models do not fit together:", [each.message for each in errors]))
    return merged


def _draft_of(model: Model, progress: Progress) -> Draft:
    document = document_of(model)
    return Draft(document.file.snapshot(), document.index.store, progress)


def _links(head: Draft, tail: Draft, connect: Links | None) -> dict[str, str]:
    """From inputs of the second model to values of the first."""
    source, sink = head.index.main, tail.index.main
    outputs, inputs = source.outputs.names, fed_inputs(sink)
    choices = (
        f"The first gives {some([*map(quoted, outputs)], 6)}, and the second takes {some([*map(quoted, inputs)], 6)}."
    )
    if connect is None and (len(outputs), len(inputs)) != (1, 1):
        raise TransformError(f"Say which outputs feed which inputs. {choices}")
    links: dict[str, str] = {}
    pairs = [(outputs[0], inputs[0])] if connect is None else connect
    for pair in pairs.items() if isinstance(pairs, Mapping) else pairs:
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise TransformError(f'The connections are a mapping such as {{"output": "input"}}. {choices}')
        value, name = value_names(pair)
        if not source.defines(value) or name not in inputs:
            missing = f"first model has no value {quoted(str(value))}"
            missing = f"second model has no input {quoted(str(name))}" if source.defines(value) else missing
            raise TransformError(f"The {missing}. {choices}")
        if links.setdefault(name, value) != value:
            raise TransformError(f"{quoted(name)} cannot be fed by both {quoted(links[name])} and {quoted(value)}.")
        given, taken = head.type_of(source, value), sink.declared_type(name)
        fixed = with_dims(given, taken, lambda dim, size: dim if isinstance(dim, int) else size)
        ranks = {len(each.shape) for each in (given, taken) if each.shape is not None}
        if types_differ(given, taken) or shapes_differ(taken, fixed) or len(ranks) > 1:
            raise TransformError(f"{quoted(value)} is {given}, and cannot feed {quoted(name)}, which is {taken}.")
    return links


def _align_versions(head: Draft, tail: Draft) -> None:
    for domain in [domain for domain in head.index.opsets if domain in tail.index.opsets]:
        newer = max(draft.index.opsets[domain] for draft in (head, tail))
        for draft, which in ((head, "first"), (tail, "second")):
            try:
                draft.infer()
                move_to_opset(draft, newer, domain)
            except TransformError as error:
                raise TransformError(f"The {which} model has the older opset. {error}") from None
    newest = max(draft.index.proto.ir_version for draft in (head, tail))
    for draft in (head, tail):
        raise_ir_version(draft, newest)
        draft.rescan()


def _align_dimensions(head: Draft, tail: Draft, links: dict[str, str]) -> None:
    """Dimensions of the second model take the sizes that are fed to them. The rest are renamed if they clash."""
    source, sink = head.index.main, tail.index.main
    head.infer()
    ours = dimension_names(source, [*source.inputs, *source.outputs])
    theirs = dimension_names(sink, [*sink.inputs, *sink.outputs])
    sizes: dict[Dim, Dim] = {}
    for name, value in links.items():
        taken = dims_of(sink.declared_type(name))
        for dim, size in zip(taken, dims_of(head.type_of(source, value)), strict=False):
            if isinstance(dim, str) and size is not None and taken.count(dim) == 1:
                sizes.setdefault(dim, size)
    names = Names([*ours, *theirs])
    sizes |= {dim: names.fresh(dim) for dim in theirs if dim in ours and dim not in sizes}
    for scope, field, name, old in declarations(tail):
        declare(tail, scope, field, name, with_dims(old, old, lambda dim, _: sizes.get(dim, dim)))


def _join_functions(proto: ModelProto, other: ModelProto) -> None:
    """Functions are shared only if all of one name are equal, since an equal body may call one that differs."""
    ours = {(each.domain, each.name, each.overload): each for each in proto.functions}
    clashing = {key: each for each in other.functions if (key := (each.domain, each.name, each.overload)) in ours}
    if all(ours[key] == each for key, each in clashing.items()):
        proto.functions.extend(each for each in other.functions if (each.domain, each.name, each.overload) not in ours)
        return
    names = Names(text(each.name) for each in (*proto.functions, *other.functions))
    renamed = {key: names.fresh(text(key[1])) for key in clashing}
    for node in nodes_in([*other.graph.node, *(node for each in other.functions for node in each.node)]):
        node.op_type = renamed.get((node.domain, node.op_type, node.overload), node.op_type)
    for key, function in clashing.items():
        function.name = renamed[key]
    proto.functions.extend(other.functions)


def _join_graphs(graph: GraphProto, other: GraphProto, head: Draft, tail: Draft, links: dict[str, str]) -> None:
    """If two names clash, that of an input or output is kept, and otherwise that of the first model."""
    source, sink = head.index.main, tail.index.main
    for entries, gone in ((graph.output, set(links.values())), (other.input, set(links))):
        for position in reversed([k for k, entry in enumerate(entries) if text(entry.name) in gone]):
            if entries is not other.input and text(entries[position].name) not in source.inputs:
                graph.value_info.append(entries[position])
            del entries[position]
    interfaces = [{text(entry.name) for entry in (*each.input, *each.output)} for each in (graph, other)]
    names, ours, theirs = Names(head.value_names.taken | tail.value_names.taken), dict[str, str](), dict[str, str]()
    for name in sorted(head.value_names.taken & tail.value_names.taken - set(links)):
        (ours if name in interfaces[1] - interfaces[0] else theirs)[name] = names.fresh(name)
    theirs |= {name: ours.get(value, value) for name, value in links.items()}
    rename_in(graph, ours)
    rename_in(other, theirs)
    _keep_passed_outputs(other, sink, links, names, interfaces[0] | set(theirs.values()) | head.value_names.taken)
    node_names = Names(head.node_names.taken | tail.node_names.taken)
    for node in nodes_in(other.node):
        if node.name and text(node.name) in head.node_names.taken:
            node.name = node_names.fresh(text(node.name))
    declared = {entry.name for entry in graph.value_info}
    graph.value_info.extend(entry for entry in other.value_info if entry.name not in declared)
    for field in ("node", "input", "output", "initializer", "sparse_initializer", "quantization_annotation"):
        getattr(graph, field).extend(getattr(other, field))


def _keep_passed_outputs(other: GraphProto, sink: Scope, links: dict[str, str], names: Names, taken: set[str]) -> None:
    """An input that the second model gives straight back needs a node, now that it is no input."""
    for name, entry in zip(sink.outputs, other.output, strict=True):
        if name in links:
            other.node.append(
                helper.make_node("Identity", [entry.name], [names.fresh(name) if name in taken else name])
            )
            entry.name = other.node[-1].output[0]
