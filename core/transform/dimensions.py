"""Giving open dimensions fixed sizes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from onnx import ValueInfoProto

from onnxlens.core.document.model import Model
from onnxlens.core.edit.declarations import DECLARING, declare
from onnxlens.core.edit.guards import require_integer
from onnxlens.core.edit.steps import entries_of
from onnxlens.core.graph.index import Scope
from onnxlens.core.graph.traversal import fed_inputs, nodes_within
from onnxlens.core.graph.types import UNKNOWN, Dim, ValueType, type_from_proto
from onnxlens.core.operators.facts import completed
from onnxlens.core.progress import Progress
from onnxlens.core.transform.draft import Draft
from onnxlens.core.transform.proposal import Proposal, Recipe, Verify
from onnxlens.core.transform.report import Report, TransformError, some
from onnxlens.core.wording import count, quoted

Sizes = Mapping[str, int | Sequence[int | None]]


def set_dims(model: Model, dims: Sizes, *, verify: Verify = False, progress: Progress | None = None) -> Report:
    """Give named dimensions fixed sizes wherever they are declared, as one undo step.

    For dimensions without a name, map an input's name to its whole shape, in which None leaves an axis as it is.
    """
    return Proposal(model, [freezing(dims)], verify, progress).commit()


def freezing(dims: Sizes) -> Recipe:
    if not isinstance(dims, Mapping):
        raise TransformError(f'The sizes are a mapping such as {{"batch": 1}}, not a {type(dims).__name__}.')
    sizes: dict[str, int] = {}
    shapes: dict[str, list[int | None]] = {}
    for name, given in dims.items():
        what = f"The size of {quoted(str(name))}"
        if isinstance(given, list | tuple):
            shapes[name] = [None if size is None else require_integer(size, what) for size in given]
        else:
            sizes[name] = require_integer(given, what)
    return Recipe(
        "Set dimensions",
        lambda draft: _freeze(draft, dict(sizes), shapes),
        "onnxlens.set_dims(model, {})",
        ({**sizes, **shapes},),
        narrows_inputs=True,
        conclude=_note_open_shapes,
    )


def dims_of(found: ValueType) -> Sequence[Dim]:
    return dims_of(found.inner) if found.inner else found.shape or ()


def dimension_names(main: Scope, values: Sequence[str]) -> list[str]:
    declared = (dim for name in values for dim in dims_of(main.declared_type(name)))
    return list(dict.fromkeys(dim for dim in declared if isinstance(dim, str)))


def declarations(draft: Draft) -> Iterator[tuple[Scope, str, str, ValueType]]:
    """The scope, list, name and type of every declaration outside the functions."""
    for scope in list(draft.index.main.walk()):
        for field in DECLARING:
            entries = entries_of(scope, field)
            for name, entry in list(zip(entries.names, entries.items, strict=True)):
                if isinstance(entry, ValueInfoProto):
                    yield scope, field, name, type_from_proto(entry.type)


def with_dims(declared: ValueType, other: ValueType, choose: Callable[[Dim, Dim], Dim]) -> ValueType:
    """`declared`, with each dimension chosen from its own and the other's."""
    if declared.inner:
        return replace(declared, inner=with_dims(declared.inner, other.inner or UNKNOWN, choose))
    if declared.shape is None or other.shape is None:
        return declared
    fits = len(declared.shape) == len(other.shape)
    return replace(declared, shape=tuple(map(choose, declared.shape, other.shape)) if fits else other.shape)


def declare_sizes(draft: Draft, sizes: Mapping[str, int]) -> None:
    """Write these sizes wherever their names are declared."""
    for scope, field, name, old in declarations(draft):
        new = with_dims(old, old, lambda dim, _: sizes.get(dim, dim) if isinstance(dim, str) else dim)
        if new != old:
            declare(draft, scope, field, name, new)
            draft.changes["Declared shapes changed"] += 1


def _freeze(draft: Draft, sizes: dict[str, int], shapes: dict[str, list[int | None]]) -> None:
    main = draft.index.main
    known = dimension_names(main, [*main.inputs, *main.outputs])
    if unknown := [name for name in sizes if name not in known]:
        others = f"Its dimensions are {some([*map(quoted, known)], 12)}." if known else "It has no named dimensions."
        raise TransformError(f"The model has no dimension {quoted(str(unknown[0]))}. {others}")
    for name, shape in shapes.items():
        _fix_input(draft, name, shape, sizes)
    declare_sizes(draft, sizes)
    draft.infer()
    for scope, field, name, old in declarations(draft):
        if not (scope is main and field == "input"):
            inferred = draft.fact(scope, name).type
            new = with_dims(old, inferred, lambda dim, size: size if isinstance(size, int) else dim)
            new = completed(new, inferred) if scope is main else new
            if new != old:
                declare(draft, scope, field, name, new)
                draft.changes["Declared shapes that followed"] += 1


def _fix_input(draft: Draft, name: str, shape: list[int | None], sizes: dict[str, int]) -> None:
    """The named dimensions among them get their sizes everywhere, unless one name stands for several."""
    main = draft.index.main
    if name not in fed_inputs(main) or (declared := main.declared_type(name)).kind != "tensor":
        raise TransformError(f"{quoted(str(name))} is not a tensor input, and so cannot be given a shape.")
    old = (None,) * len(shape) if declared.shape is None else declared.shape
    if len(old) != len(shape) or any(
        isinstance(a, int) and b not in (a, None) for a, b in zip(old, shape, strict=True)
    ):
        raise TransformError(f"{quoted(name)} is {declared}, which the shape {shape} does not fit.")
    for dim, size in zip(old, shape, strict=True):
        if isinstance(dim, str) and size is not None and old.count(dim) == 1 and sizes.setdefault(dim, size) != size:
            raise TransformError(f"The dimension {quoted(dim)} cannot be both {sizes[dim]} and {size}.")
    new = tuple(dim if size is None else size for dim, size in zip(old, shape, strict=True))
    declare(draft, main, "input", name, replace(declared, shape=new))
    draft.changes["Declared shapes changed"] += new != declared.shape


def _note_open_shapes(draft: Draft) -> None:
    main = draft.index.main
    values = [(main, name) for name in fed_inputs(main)]
    values += [(node.scope, name) for node in nodes_within(main) for name in node.outputs if name]
    types = [(name, draft.type_of(scope, name)) for scope, name in values]
    unfixed = [name for name, each in types if each.shape is None or not all(isinstance(n, int) for n in each.shape)]
    if not unfixed:
        draft.note("Every shape is static.")
    else:
        names = dimension_names(main, fed_inputs(main))
        cause = f"Still open: {some([*map(quoted, names)])}." if names else f"The first is {quoted(unfixed[0])}."
        draft.note(f"{count(len(unfixed), 'value has', 'values have')} no static shape. {cause}")
