"""Setting a field, or the item of a list. A value that it has had before comes back as it was then written.

These functions are parts of edits, and need an open transaction.
"""

from collections.abc import Callable
from typing import Any

from onnxlens.core.edit.editor import Editor
from onnxlens.core.edit.log import Note, Slot
from onnxlens.core.edit.steps import ENTRY_LISTS, SetField, Splice, Target
from onnxlens.core.graph.entries import renamed_entry
from onnxlens.core.graph.protos import copy_of
from onnxlens.core.graph.text import text

SET_BACK = "set back"  # the subject of the log's notes that an edit has brought back an earlier value


def set_field(editor: Editor, target: Target, field: str, value: str | int) -> None:
    """Set a scalar, unless it has this value already. Empty text clears it."""

    def is_same(old: str | bytes | int | None) -> bool:
        return not value if old is None else value == (old if isinstance(old, int) else text(old))

    if getattr(target.proto, field) == value:
        return
    if earlier := editor.log.find(Slot(target, field), is_same):
        editor.remember(SET_BACK)
    editor.apply(SetField(target, field, earlier.value if earlier else None if value == "" else value))


def set_item(editor: Editor, slot: Slot, item: Any, is_same: Callable[[Any], bool]) -> int | None:
    """Replace or append an item. If an earlier version `is_same`, that comes back instead, and its time is given."""
    earlier = editor.log.find(slot, lambda old: old is not None and is_same(old))
    if earlier is None:
        write_item(editor, slot, item)
        return None
    bring_back(editor, slot, earlier, None if slot.current() is None else item)
    return earlier.time


def write_item(editor: Editor, slot: Slot, item: Any) -> None:
    """Replace or append an item, exactly as it is given."""
    positions = slot.positions()
    start = positions[0] if positions else len(slot.items)
    editor.apply(Splice(slot.target, slot.field, start, start + bool(positions), [item]))


def remove_item(editor: Editor, slot: Slot, most: int | None = None) -> None:
    """`most` limits how many go, where a damaged file repeats the item."""
    if editor.log.find(slot, lambda old: old is None):
        editor.remember(SET_BACK)
    for position in reversed(slot.positions()[:most]):
        editor.apply(Splice(slot.target, slot.field, position, position + 1, []))


def restore_item(editor: Editor, slot: Slot, time: int) -> None:
    """Bring back an item that has gone since that time."""
    if slot.current() is None and (old := editor.log.as_of(slot, time)) is not None:
        bring_back(editor, slot, Note(time, old))


def bring_back(editor: Editor, slot: Slot, version: Note, like: Any = None) -> None:
    """Put an earlier version of an item in its old place, under its present name.

    `like` has the doc string that it should get, in case that has been edited since.
    """
    editor.remember(SET_BACK)
    item = renamed_entry(version.value, slot.name) if slot.field in ENTRY_LISTS else version.value
    has_stayed = all(note.value is not None for note in editor.log.versions(slot, version.time))
    if has_stayed and hasattr(like, "doc_string") and text(like.doc_string) != text(item.doc_string):
        item = described(item, text(like.doc_string))
    position, present = editor.log.old_position(slot, version.time), slot.positions()[:1]
    if position is None or present == [position]:
        write_item(editor, slot, item)
        return
    for start in present:
        editor.apply(Splice(slot.target, slot.field, start, start + 1, []))
        position -= start < position
    editor.apply(Splice(slot.target, slot.field, position, position, [item]))


def described(item: Any, doc: str) -> Any:
    """A copy with this doc string."""
    copy = copy_of(item)
    copy.ClearField("doc_string")
    copy.MergeFrom(type(item)(doc_string=doc or None))
    return copy
