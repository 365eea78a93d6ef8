"""Tensors that were computed elsewhere, with what is known of where they arose, and their places in a graph."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from onnxlens.core.analysis.distance import distance_between
from onnxlens.core.analysis.numerics.flow import Flow
from onnxlens.core.analysis.numerics.measuring import ROUNDING, Side, real
from onnxlens.core.analysis.numerics.modules import Modules
from onnxlens.core.analysis.numerics.pairing import Partner, Trust, grid_of
from onnxlens.core.errors import RunError
from onnxlens.core.graph.elements import Array
from onnxlens.core.graph.index import GraphNode
from onnxlens.core.graph.types import UNKNOWN
from onnxlens.core.inputs.conforming import conform
from onnxlens.core.operators.values import Value, describe_value
from onnxlens.core.progress import Progress
from onnxlens.core.wording import quoted

_CLOSE = 0.1  # Two tensors are not within this relative error of each other by chance.
_MOST_CROSSED = 8  # Of more tensors than this at one module, each is tried only with the value in its own turn.


@dataclass(eq=False)
class Record:
    label: str  # no other has it
    array: Array
    module: str = ""  # whose code computed it
    source: str = ""  # 'file:line', and the code on a second line
    value: str = ""  # the name that it may have in the graph
    leaves: list[str] = field(default_factory=list)  # the modules that return it
    enters: list[str] = field(default_factory=list)  # those that are called with it
    normalises: "Record | None" = None  # the input of a module that an exporter may fold into the one before
    repeats: "Record | None" = None  # the input of a module that has returned it unchanged


@dataclass
class Recording:
    records: list[Record]  # in the order in which they arose
    results: list[Record] = field(default_factory=list)  # what the whole returned
    remarks: list[str] = field(default_factory=list)


def recording_of(tensors: Mapping[str, Any]) -> Recording:
    """The keys are names of values or paths of modules."""
    records: list[Record] = []
    for key, given in tensors.items():
        if not isinstance(key, str):
            raise RunError(f"The reference's keys must be names of values or paths of modules, and {key!r} is neither.")
        try:
            array = conform(key, plain(given), UNKNOWN)
        except RunError as error:
            raise RunError(f"The reference's {quoted(key)} is no tensor: {str(error).partition(', but ')[2]}") from None
        if not isinstance(array, np.ndarray):
            raise RunError(f"The reference's {quoted(key)} is no tensor: it is {describe_value(array)}.")
        record = Record(key, array.copy(), key, value=key, leaves=[key])
        if records and _may_normalise(record, records[-1]):
            record.normalises = records[-1]
        records.append(record)
    return Recording(records)


def _may_normalise(record: Record, before: Record) -> bool:
    """A dump does not say what its modules are, so any may that changes the numbers of its sibling before it."""
    are_siblings = record.label.rpartition(".")[0] == before.label.rpartition(".")[0]
    return are_siblings and record.array.shape == before.array.shape and not _is_same(record, before)


def _is_same(record: Record, other: Record) -> bool:
    a, b = record.array, other.array
    return a.shape == b.shape and np.array_equal(a.flat[:4], b.flat[:4]) and np.array_equal(a, b)


def plain(given: Any) -> Any:
    """A PyTorch tensor as an array, without importing PyTorch. Anything else stays as it is."""
    if not hasattr(given, "detach"):
        return given
    tensor = given.detach().cpu().resolve_conj()
    if tensor.is_quantized:
        tensor = tensor.dequantize()
    lacking = tensor.is_floating_point() and str(tensor.dtype) not in ("torch.float16", "torch.float64")
    return (tensor.float() if lacking else tensor).to_dense().numpy()


class Placed(NamedTuple):
    paired: dict[str, Partner]  # by the model's names, and partners go by their labels
    values: dict[str, Value]  # the model's, on its own
    notes: dict[str, str]  # for a label, which other module may be to blame
    unpaired: dict[str, str]  # for a label, why


_Edge = tuple[Record, str]  # a tensor, and a value that it may be


class _Group(NamedTuple):
    """Some tensors, and the values that they are among. Both are in order."""

    records: list[Record]
    names: list[str]
    is_whole: bool = False  # the results and the outputs


def place(recording: Recording, model: Side, progress: Progress) -> Placed:
    """Run the model, and choose among the values that each tensor can be by shape, order and likeness."""
    main, live = model.document.index.main, set(model.live)
    with model.document.index.lock:
        flow = Flow(main)
        modules = Modules(flow)
        nodes = modules.find({path for each in recording.records for path in (*each.leaves, *each.enters)})
        recording = _without_idle(recording, nodes)
        folds = {
            each: before
            for each in recording.records
            if (before := each.normalises) and each.leaves[0] not in nodes and each.value not in live
        }
        groups = [
            group._replace(names=[name for name in group.names if name in live and name in main.producers])
            for group in _groups(recording, modules, nodes, folds, main.outputs.names)
        ]
        names = list(dict.fromkeys(name for group in groups for name in group.names))
        grids = {name: grid_of(main, name) for name in names}
    take, values = model.open(names), dict[str, Value]()
    for name in names:
        progress.report(len(values), len(names))
        values[name] = take(name)

    def error(record: Record, name: str) -> float:
        actual = real(values[name], record.array, Partner("", Trust.GUESS, grid=grids[name]))
        return distance_between(record.array, actual).relative

    edges: dict[_Edge, Trust] = {}
    for group in groups:
        for edge, trust in _edges(group, values):
            edges[edge] = max(trust, edges.get(edge, trust), key=list(Trust).index)
    matches = _matches(edges, error, set(folds.values()))
    paired = {name: Partner(record.label, trust, grid=grids[name]) for name, (record, trust) in matches.items()}
    chosen = {record for record, _ in matches.values()}
    folded = {
        each: before
        for each in chosen
        if (before := each.normalises) and before not in chosen and before.leaves
        if (before.leaves[0] in nodes) != (each.leaves[0] in nodes)
    }
    covered = {*chosen, *folded.values()}
    unpaired = {
        each.label: _why_unpaired(each, groups, values)
        for each in recording.records
        if each.leaves and each not in covered and each.value not in main.inputs
        if not any(_is_same(each, other) for other in chosen)
    }
    lacking = {
        path: each.module
        for each in recording.records
        if each.label in unpaired and each.module not in nodes
        for path in each.enters
    }
    notes = {
        each.label: f"its input is from {lacking[each.module]}, which has no node"
        for each in chosen
        if each.module in lacking
    }
    notes |= {each.label: f"one node for {before.module} and {each.module}" for each, before in folded.items()}
    for name, (record, _) in matches.items():
        if record in folded and not _differs_by_channel(values[name], record.array):
            record.module, record.source = folded[record].module, folded[record].source
    return Placed(paired, {name: values[name] for name in paired}, notes, unpaired)


def _differs_by_channel(actual: Value, expected: Array) -> bool:
    """Whether a factor and an offset for each channel explain the difference, as for a fault in a normalisation."""
    if np.shape(actual) != expected.shape or expected.ndim < 2 or not expected.size:
        return True
    rows = (each.swapaxes(0, 1).reshape(expected.shape[1], -1).astype(float) for each in (actual, expected))
    ours, theirs = (each - each.mean(1, keepdims=True) for each in rows)
    factors = np.nan_to_num((ours * theirs).sum(1, keepdims=True) / (ours * ours).sum(1, keepdims=True))
    return bool(np.linalg.norm(theirs - factors * ours) <= ROUNDING * np.linalg.norm(expected.astype(float)))


def _without_idle(recording: Recording, nodes: Mapping[str, list[GraphNode]]) -> Recording:
    """A module that changes nothing, such as a dropout, has a tensor of its own only if the model has nodes for it."""
    same: dict[Record, Record] = {}
    for each in recording.records:
        each.normalises = each.normalises and same.get(each.normalises, each.normalises)
        if each.repeats and each.module not in nodes:
            same[each] = first = same.get(each.repeats, each.repeats)
            first.leaves += each.leaves[1:]
            first.enters += each.enters
            first.value = first.value or each.value
    kept = [each for each in recording.records if each not in same]
    return Recording(kept, [same.get(each, each) for each in recording.results], recording.remarks)


def _matches(
    edges: Mapping[_Edge, Trust], error: Callable[[Record, str], float], before_folds: set[Record]
) -> dict[str, tuple[Record, Trust]]:
    """By value. Where a tensor or a value has several candidates, the nearest two go together first."""
    rivals = Counter(end for edge in edges for end in edge)
    errors = {
        edge: error(*edge) if trust is Trust.GUESS or rivals[edge[0]] + rivals[edge[1]] > 2 else 0
        for edge, trust in edges.items()
    }

    def rank(edge: _Edge) -> tuple[bool, float, int]:
        """A guess must be clearly nearer, and so must a tensor from before a fold. Of equals, the innermost wins."""
        leeway = 2 if edges[edge] is Trust.GUESS or edge[0] in before_folds else 1
        return edges[edge] is not Trust.SURE, max(errors[edge], ROUNDING) * leeway, -edge[0].value.count(".")

    found: dict[str, tuple[Record, Trust]] = {}
    taken = set()
    for record, name in sorted(edges, key=rank):
        trust = edges[record, name]
        if name not in found and (record not in taken or trust is Trust.SURE):
            found[name] = record, Trust.LIKELY if trust is Trust.GUESS and errors[record, name] < _CLOSE else trust
            taken.add(record)
    return found


def _groups(
    recording: Recording,
    modules: Modules,
    nodes: Mapping[str, list[GraphNode]],
    folds: Mapping[Record, Record],
    outputs: list[str],
) -> Iterator[_Group]:
    leaving: dict[str, list[Record]] = {}
    entering: dict[str, list[Record]] = {}
    instead: dict[str, list[Record]] = {}
    # What went into a module is no longer there, if the module before has been folded into it.
    gone = {
        before
        for each in recording.records
        if (before := each.normalises) and before.leaves and before.leaves[0] not in nodes
    }
    for record in recording.records:
        before_it = folds[record].leaves[:1] if record in folds else []
        enters = [] if record in gone else record.enters
        for paths, by_path in ((record.leaves, leaving), (enters, entering), (before_it, instead)):
            for path in dict.fromkeys(paths):
                by_path.setdefault(path, []).append(record)
        if record.value:
            yield _Group([record], [record.value], is_whole=record.value in outputs)
    named = {record.value for record in recording.results}
    results = [record for record in recording.results if record.value not in outputs]
    yield _Group(results, [name for name in outputs if name not in named], is_whole=True)
    for path, inside in nodes.items():
        exits = modules.exits(inside)
        yield _Group(leaving.get(path, []), exits)
        if path in instead:
            yield _Group(instead[path], exits)
        if path in entering:
            yield _Group(entering[path], modules.entries(inside))


def _edges(group: _Group, values: Mapping[str, Value]) -> Iterator[tuple[_Edge, Trust]]:
    """Tensors of one shape are likely to be the values of that shape in their order, if there are as many."""
    if group.is_whole and len(group.records) == len(group.names) == 1:
        yield (group.records[0], group.names[0]), Trust.SURE
        return
    by_shape: dict[tuple[int, ...], tuple[list[Record], list[str]]] = {}
    for record in group.records:
        by_shape.setdefault(record.array.shape, ([], []))[0].append(record)
    for name in group.names:
        if isinstance(value := values[name], np.ndarray) and value.shape in by_shape:
            by_shape[value.shape][1].append(name)
    for records, names in by_shape.values():
        if len(records) == len(names):
            # The order of the outputs is a promise, and two that have changed places are a fault.
            yield from (
                (edge, Trust.SURE if group.is_whole else Trust.LIKELY) for edge in zip(records, names, strict=True)
            )
        if len(records) != len(names) or (len(records) <= _MOST_CROSSED and not group.is_whole):
            yield from (((record, name), Trust.GUESS) for record in records for name in names)


def _why_unpaired(record: Record, groups: list[_Group], values: Mapping[str, Value]) -> str:
    names = [name for group in groups if not group.is_whole and record in group.records for name in group.names]
    if not names:
        return f"the model computes no value {'of this name or ' * bool(record.value)}in this module"
    if all(getattr(values[name], "shape", None) != record.array.shape for name in names):
        return f"it is {describe_value(record.array)}, and the model has {describe_value(values[names[-1]])} there"
    return "the model's values there stand for other tensors"
