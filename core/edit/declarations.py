"""Edits of declared types, and of a graph's inputs and outputs."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from types import EllipsisType
from typing import Any

from numpy.typing import DTypeLike
from onnx import TypeProto, ValueInfoProto

from onnxlens.core.edit.editor import Editor
from onnxlens.core.edit.guards import MissingError, require_alive, require_free, require_names, require_text
from onnxlens.core.edit.log import Slot
from onnxlens.core.edit.setting import described, remove_item, restore_item, set_item
from onnxlens.core.edit.steps import Splice, entries_of
from onnxlens.core.errors import EditError
from onnxlens.core.graph.elements import Element, find_element
from onnxlens.core.graph.entries import renamed_entry
from onnxlens.core.graph.index import Scope
from onnxlens.core.graph.protos import copy_of
from onnxlens.core.graph.text import text
from onnxlens.core.graph.types import UNKNOWN, ValueType, type_from_proto, type_to_proto
from onnxlens.core.operators.text import to_shape
from onnxlens.core.wording import one_line, quoted

DECLARING = ("input", "output", "value_info")


def append_entry(editor: Editor, scope: Scope, field: str, entry: Any) -> None:
    end = len(entries_of(scope, field))
    editor.apply(Splice(scope, field, end, end, [entry]))


def drop_entries(editor: Editor, scope: Scope, field: str, *names: str) -> None:
    """Take these names out of one of a graph's lists, with one step for each run of neighbours."""
    positions = entries_of(scope, field).positions(*names)
    while positions:
        start = last = positions.pop()
        while positions and positions[-1] == start - 1:
            start = positions.pop()
        editor.apply(Splice(scope, field, start, last + 1, []))


def declare(
    editor: Editor, scope: Scope, field: str, name: str, new: ValueType, like: ValueInfoProto | None = None
) -> None:
    """Within a transaction: give this type to the entries for `name` in one of the DECLARING lists.

    The type is spelled as in `like`, or else as in the entry, wherever the two agree.
    """
    entries = entries_of(scope, field)
    for position in entries.positions(name):
        if isinstance(old := entries.items[position], ValueInfoProto):
            spelled = retyped(like or old, new)
            if spelled.type != old.type:
                entry = copy_of(old)
                entry.ClearField("type")
                if spelled.HasField("type"):
                    entry.type.CopyFrom(spelled.type)
                editor.apply(Splice(scope, field, position, position + 1, [entry]))


def retyped(entry: ValueInfoProto, new: ValueType) -> ValueInfoProto:
    """The entry itself if it has this type, and otherwise a copy that has."""
    if type_from_proto(entry.type) != new:
        entry = copy_of(entry)
        _retype(entry.type, new)
    return entry


def _retype(proto: TypeProto, new: ValueType) -> None:
    """Whatever stays the same is left as it is written, with its denotation."""
    old, fresh = type_from_proto(proto), type_to_proto(new)
    if old.kind == new.kind == "tensor" and old.shape and new.shape and len(old.shape) == len(new.shape):
        proto.tensor_type.elem_type = new.element
        for axis, dim in enumerate(proto.tensor_type.shape.dim):
            if old.shape[axis] != new.shape[axis]:
                dim.ClearField("value")
                dim.MergeFrom(fresh.tensor_type.shape.dim[axis])
    else:
        proto.ClearField("value")
        proto.MergeFrom(fresh)


def require_element(dtype: DTypeLike | int) -> Element:
    element = find_element(dtype)
    if element is None:
        raise EditError(f"ONNX has no element type {one_line(repr(dtype), 60)}.")
    return element


def set_type(
    editor: Editor,
    scope: Scope,
    name: str,
    dtype: DTypeLike | None = None,
    shape: Sequence[Any] | EllipsisType | None = ...,
) -> None:
    """Declare a value's element type, shape or both. What is not given stays; a shape of None is an unknown rank."""
    changes: dict[str, Any] = {} if dtype is None else {"dtype": require_element(dtype).name}
    if shape is not ...:
        changes["shape"] = None if shape is None else list(to_shape(shape))
    with editor.transaction(f"Set type of {name}"):
        home = _declaring_scope(scope, name)
        editor.script_as("{}.set_type({}{:keywords})", home, name, changes)
        declared = home.declared_type(name) if not home.has_initializer(name) else _input_type(home, name)
        set_value_type(
            editor, home, name, _changed(editor.type_of(home, name) if declared is UNKNOWN else declared, changes)
        )


def _input_type(scope: Scope, name: str) -> ValueType:
    entry = scope.inputs.get(name)
    if not isinstance(entry, ValueInfoProto):
        raise EditError(f"{quoted(name)} is an initializer, whose type is that of its data: cast or reshape it.")
    return type_from_proto(entry.type)


def _declaring_scope(scope: Scope, name: str) -> Scope:
    require_alive(scope)
    home = scope if name in scope.outputs else scope.home(name)
    if home is None:
        raise MissingError(f"There is no value named {quoted(str(name))}.")
    return home


def _changed(old: ValueType, changes: dict[str, Any]) -> ValueType:
    if old.inner:
        return replace(old, inner=_changed(old.inner, changes))
    shape = changes.get("shape", old.shape)
    element = require_element(changes["dtype"]).code if "dtype" in changes else old.element
    return ValueType(
        "sparse_tensor" if old.kind == "sparse_tensor" else "tensor", element, None if shape is None else tuple(shape)
    )


def set_value_type(editor: Editor, scope: Scope, name: str, new: ValueType) -> None:
    """Declare a value's whole type, which may be of any kind, wherever it is declared, or else in value_info."""
    with editor.transaction(f"Set type of {name}"):
        home = _declaring_scope(scope, name)
        slots = [Slot(home, field, name) for field in DECLARING]
        first, *others = [slot for slot in slots if isinstance(slot.current(), ValueInfoProto)] or [slots[-1]]
        old, time = first.current(), None
        if old is None or type_from_proto(old.type) != new:
            entry = retyped(old or ValueInfoProto(name=name), new)
            time = _set_declaration(editor, first, entry, partial(_reads_as, new))
        for slot in others:
            like = None if time is None else editor.log.as_of(slot, time)
            declare(editor, home, slot.field, name, type_from_proto(like.type) if like else new, like)


def _reads_as(new: ValueType, entry: ValueInfoProto | str) -> bool:
    """Whether a person who types in what this entry shows gives `new`. A dimension named '1' comes back as 1."""
    if not isinstance(entry, ValueInfoProto):
        return True
    old = type_from_proto(entry.type)
    try:
        return new in (old, replace(old, shape=old.shape and to_shape(old.shape)))
    except EditError:
        return old == new


def _set_declaration(editor: Editor, slot: Slot, entry: Any, is_same: Callable[[Any], bool]) -> int | None:
    """Like `set_item`. An entry that an edit had added to value_info goes again, once it says only what is inferred."""
    assert isinstance(slot.target, Scope)
    if slot.field == "value_info" and slot.current() is not None and not entry.doc_string:
        earlier = editor.log.find(slot, lambda old: old is None or is_same(old))
        if earlier and earlier.value is None:
            position = slot.positions()[0]
            remove_item(editor, slot)  # only now can it be told what is inferred without it
            if editor.type_of(slot.target, slot.name) != type_from_proto(entry.type):
                editor.apply(Splice(slot.target, slot.field, position, position, [entry]))
            return None
    return set_item(editor, slot, entry, is_same)


def set_value_doc(editor: Editor, scope: Scope, name: str, doc: str) -> None:
    """Describe a value where it is declared or stored, or else in value_info."""
    doc = require_text(doc, "A description")
    with editor.transaction(f"Describe {name}"):
        home = _declaring_scope(scope, name)
        editor.script_as("{}.value({}).doc_string = {}", home, name, doc)
        slot = Slot(home, documenting_field(home, name) or "value_info", name)
        entry = slot.current() or ValueInfoProto(name=name, type=type_to_proto(editor.type_of(home, name)))
        if entry.doc_string != doc:

            def is_same(old: Any) -> bool:
                return text(old.doc_string) == doc and bool(
                    described(renamed_entry(old, name), "") == described(entry, "")
                )

            _set_declaration(editor, slot, described(entry, doc), is_same)


def documenting_field(scope: Scope, name: str) -> str | None:
    """The list that holds a value's doc string."""
    fields = ("input", "output", "initializer", "value_info")
    return next((field for field in fields if hasattr(entries_of(scope, field).get(name), "doc_string")), None)


def add_input(
    editor: Editor, scope: Scope, name: str, dtype: DTypeLike = "float32", shape: Sequence[Any] | None = None
) -> None:
    """Add a graph input. With an initializer's name, that initializer becomes its default."""
    name, element = require_text(name, "The name of an input", may_be_empty=False), require_element(dtype)
    dims = None if shape is None else to_shape(shape)
    with editor.transaction(f"Add input {name}"):
        require_alive(scope)
        if name in scope.inputs or not scope.has_initializer(name):
            require_free(scope, name)
        editor.script_as("{}.add_input({}, {}, {})", scope, name, element.name, None if dims is None else list(dims))
        _note_inputs(editor, scope)
        new = ValueType("tensor", element.code, dims)
        info = name if scope.is_function else ValueInfoProto(name=name, type=type_to_proto(new))
        if set_item(editor, Slot(scope, "input", name), info, partial(_reads_as, new)) is None:
            drop_entries(editor, scope, "value_info", name)


def set_inputs(editor: Editor, scope: Scope, names: Iterable[str]) -> None:
    """Reorder or remove graph inputs. Those that have an initializer stay, after the others, unless they are named."""
    wanted = _distinct(names, "input")
    with editor.transaction("Set inputs"):
        require_alive(scope)
        if unknown := [name for name in wanted if name not in scope.inputs]:
            raise EditError(f"{quoted(unknown[0])} is not an input. Add it first, with its type.")
        editor.script_as("{}.set_inputs({})", scope, wanted)
        defaults = [name for name in scope.inputs if scope.has_initializer(name) and name not in wanted]
        order = _earlier_order(editor, scope, wanted, set(defaults)) or wanted + defaults
        _note_inputs(editor, scope)
        _replace_list(editor, scope, "input", [scope.inputs.get(name) for name in order])


def _earlier_order(editor: Editor, scope: Scope, wanted: list[str], defaults: set[str]) -> list[str] | None:
    """If the named inputs go back to what they were, the others go back to their places among them."""
    if not defaults or wanted == [name for name in scope.inputs if name not in defaults]:
        return None
    names = {editor.log.first_name(scope, name): name for name in (*wanted, *defaults)}
    for _, earlier in reversed(editor.log.notes((scope, "inputs"))):
        order = [names[name] for name in earlier if name in names]
        if [name for name in order if name not in defaults] == wanted:
            return list(dict.fromkeys([*order, *(name for name in scope.inputs if name in defaults)]))
    return None


def _note_inputs(editor: Editor, scope: Scope) -> None:
    editor.remember((scope, "inputs"), [editor.log.first_name(scope, name) for name in scope.inputs])


def remove_input(editor: Editor, scope: Scope, name: str) -> None:
    with editor.transaction(f"Remove input {name}"):
        require_alive(scope)
        if name not in scope.inputs:
            raise MissingError(f"There is no input {quoted(name)}.")
        if scope.has_initializer(name):
            drop_entries(editor, scope, "input", name)
        else:
            set_inputs(editor, scope, dict.fromkeys(other for other in scope.inputs if other != name))


def set_outputs(editor: Editor, scope: Scope, names: Iterable[str]) -> None:
    """Add, remove and reorder graph outputs. A new one gets its inferred type when the undo step ends."""
    wanted = require_names(names, "output", may_be_empty=False)
    with editor.transaction("Set outputs"):
        require_alive(scope)
        editor.script_as("{}.set_outputs({})", scope, wanted)
        if scope.is_function:
            _replace_list(editor, scope, "output", wanted)
            return
        added = [name for name in dict.fromkeys(wanted) if name not in scope.outputs]
        kept = set(wanted)
        removed = [name for name in dict.fromkeys(scope.outputs) if name not in kept]
        returning = {name: entry for name in added if (entry := _earlier_output(editor, scope, name))}
        lists = (scope.outputs, returning, scope.value_info, scope.inputs)
        entries = [
            next((each.get(name) for each in lists if name in each), ValueInfoProto(name=name)) for name in wanted
        ]
        _replace_list(editor, scope, "output", entries)
        drop_entries(editor, scope, "value_info", *(name for name in added if name not in returning))
        for name in removed:
            if before := editor.log.find(Slot(scope, "output", name), lambda old: old is None):
                restore_item(editor, Slot(scope, "value_info", name), before.time)


def _earlier_output(editor: Editor, scope: Scope, name: str) -> ValueInfoProto | None:
    """The entry that a value had when it last was an output, unless it has been declared since."""
    earlier = editor.log.find(Slot(scope, "output", name), lambda old: old is not None)
    if earlier is None or (
        name in scope.value_info and not editor.log.as_of(Slot(scope, "value_info", name), earlier.time)
    ):
        return None
    return renamed_entry(earlier.value, name)  # type: ignore[no-any-return]


def add_output(editor: Editor, scope: Scope, name: str) -> None:
    with editor.transaction(f"Add output {name}"):
        if name not in scope.outputs:
            set_outputs(editor, scope, [*scope.outputs, name])


def remove_output(editor: Editor, scope: Scope, name: str) -> None:
    with editor.transaction(f"Remove output {name}"):
        if name not in scope.outputs:
            raise MissingError(f"There is no output {quoted(name)}.")
        set_outputs(editor, scope, [other for other in scope.outputs if other != name])


def _distinct(names: Iterable[str], what: str) -> list[str]:
    wanted = require_names(names, what, may_be_empty=False)
    if len(set(wanted)) != len(wanted):
        raise EditError(f"{quoted(next(name for name in wanted if wanted.count(name) > 1))} is listed twice.")
    return wanted


def _replace_list(editor: Editor, scope: Scope, field: str, new: list[Any]) -> None:
    """Splices only the stretch that differs."""
    old = entries_of(scope, field).items
    start, tail = 0, 0
    while start < min(len(old), len(new)) and old[start] == new[start]:
        start += 1
    while start + tail < min(len(old), len(new)) and old[-1 - tail] == new[-1 - tail]:
        tail += 1
    if len(old) != len(new) or start != len(old):
        editor.apply(Splice(scope, field, start, len(old) - tail, new[start : len(new) - tail]))


def add_shapes(editor: Editor) -> None:
    """Write every inferred type into value_info."""
    with editor.transaction("Add inferred shapes"):
        editor.script_as("model.add_shapes()")
        scopes = list(editor.index.main.walk())  # a function's body serves callers of many shapes
        found = [
            (scope, name, editor.type_of(scope, name))
            for scope in scopes
            for node in scope.nodes
            for name in node.outputs
            if name
        ]
        fresh: dict[Scope, dict[str, ValueInfoProto]] = {}
        for scope, name, known in found:
            if known.kind == "unknown" or not (known.element or known.inner) or name in scope.outputs:
                continue
            if name in scope.value_info:
                declare(editor, scope, "value_info", name, known)
            else:
                fresh.setdefault(scope, {})[name] = ValueInfoProto(name=name, type=type_to_proto(known))
        for scope, infos in fresh.items():
            editor.apply(
                Splice(scope, "value_info", len(scope.value_info), len(scope.value_info), list(infos.values()))
            )
