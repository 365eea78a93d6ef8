"""The edits so far as Python source. A model's text gets into it only through `repr`."""

import base64
import io
import itertools
import keyword
import math
import textwrap
import zlib
from pathlib import Path
from string import Formatter
from typing import Any

import numpy as np
from google.protobuf import text_format
from google.protobuf.message import Message
from onnx import AttributeProto

from onnxlens.core.edit.history import History, Locator, Statement
from onnxlens.core.edit.records import StepRecord, detach_data
from onnxlens.core.files.atomic import write_atomically
from onnxlens.core.files.model_file import StrPath
from onnxlens.core.graph.elements import Array
from onnxlens.core.graph.index import Scope
from onnxlens.core.graph.protos import copy_of
from onnxlens.core.graph.tensor_fields import tensors_in
from onnxlens.core.graph.tensors import Tensor, TensorStore
from onnxlens.core.operators.attributes import attribute_value

_MOST_LISTED = 64  # elements; more go with the large arrays
_HEADING = '''"""Edits made with onnxlens (script format 1). To repeat them:

model = onnxlens.load("original.onnx")
apply(model)
model.save("edited.onnx")
"""
'''
_PROTO_HELPER = '''
def proto(kind, source, data=()):
    """A message from its text or bytes. Each of `data` is the path of a tensor inside it, and that tensor's bytes."""
    message = kind.FromString(source) if isinstance(source, bytes) else text_format.Parse(source, kind())
    for path, array in data:
        tensor = message
        for part in path:
            tensor = tensor[part] if isinstance(part, int) else getattr(tensor, part)
        tensor.raw_data = array.tobytes()
    return message
'''
_EXPECT_HELPER = '''
def expect(model, digest):
    """Later lines go by position, so they must find the graph that the transform gave when they were written."""
    outline = [[(node.op_type, *node.outputs) for node in model.nodes], list(model.initializers)]
    if zlib.crc32(ascii(outline).encode()) != digest:
        raise onnxlens.EditError("The transform gave another graph than when this script was written.")
'''


def outline_digest(main: Scope) -> int:
    """What a script's `expect` works out through the public interface."""
    weights = list(dict.fromkeys([*main.initializers, *main.sparse_initializers]))
    return zlib.crc32(ascii([[(node.op_type, *node.outputs) for node in main.nodes], weights]).encode())


def _goes_by_position(entry: Statement | StepRecord) -> bool:
    if isinstance(entry, StepRecord):
        return True
    return any(isinstance(each, Locator) and not each.name and each.path != (-1,) for each in entry.arguments)


def script_source(history: History) -> str:
    """A script that needs no other file: large arrays are at the end of its text."""
    return _write(history, None)[0]


def export_script(history: History, path: StrPath, spare_others: bool = False) -> str:
    """Write the script, and its large arrays, if it has any, to '<name>.arrays.npz' beside it. Raises SaveError.

    With `spare_others` that name gets a number, if it is taken by a file that is not the replaced script's own.
    """
    script = Path(path)
    earlier = script.read_bytes() if spare_others and script.is_file() else b""
    names = (f"{script.stem}.arrays{f'.{number}' * bool(number)}.npz" for number in itertools.count())
    free = (
        name
        for name in names
        if not (spare_others and script.with_name(name).exists()) or repr(name).encode() in earlier
    )
    arrays_path = script.with_name(next(free))
    source, archive = _write(history, arrays_path.name)
    if archive:
        write_atomically(arrays_path, archive)
    write_atomically(path, source.encode())
    return source


def _write(history: History, arrays_name: str | None) -> tuple[str, bytes]:
    writer, body = _Writer(history.index.store), []
    with history.index.lock:
        positional = sum(_goes_by_position(entry) for transaction in history.done for entry in transaction.script)
        for transaction in history.done:
            lines = []
            for entry in transaction.script:
                positional -= _goes_by_position(entry)
                lines += [writer.line(entry), *(writer.expectation(entry) if positional else ())]
            if len(transaction.script) == 1 and isinstance(transaction.script[0], Statement):
                body += lines
            else:
                body += [f"with model.edit({transaction.label!r}):", *(textwrap.indent(line, "    ") for line in lines)]
    archive, ending = io.BytesIO(), ""
    if writer.arrays:
        writer.imports.add("import numpy as np")
        (np.savez if arrays_name else np.savez_compressed)(archive, **writer.arrays)  # type: ignore[arg-type]
        if arrays_name:
            writer.imports.add("from pathlib import Path")
            body.insert(0, f"arrays = dict(np.load(Path(__file__).with_name({arrays_name!r})))")
        else:
            writer.imports |= {"import base64", "import io"}
            body.insert(0, "arrays = dict(np.load(io.BytesIO(base64.b64decode(ARRAYS))))")
            ending = f'\n\nARRAYS = """\n{base64.encodebytes(archive.getvalue()).decode()}"""\n'
    imports = "".join(f"{line}\n" for line in sorted(writer.imports, key=lambda line: (line[0] == "f", line)))
    helper = _PROTO_HELPER * ("import onnx" in writer.imports)
    check = _EXPECT_HELPER * ("import zlib" in writer.imports)
    function = "def apply(model):\n" + textwrap.indent("\n".join(body or ["pass"]), "    ")
    preamble = "\n".join(filter(None, [_HEADING, imports, helper, check]))
    return f"{preamble}\n\n{function}\n{ending}", archive.getvalue()


class _Writer(Formatter):
    def __init__(self, store: TensorStore) -> None:
        self._store = store
        self.arrays: dict[str, Array] = {}
        self.imports: set[str] = set()

    def line(self, entry: Statement | StepRecord) -> str:
        if isinstance(entry, Statement):
            if entry.template.startswith("onnxlens."):
                self.imports.add("import onnxlens")
            return self.format(entry.template, *entry.arguments)
        span = f", {entry.start}, {entry.stop}" * (entry.kind == "splice")
        items = f", items=[{', '.join(map(self._literal, entry.items))}]" * bool(entry.items)
        return f"model.apply_step({entry.kind!r}, {list(entry.path)}, {entry.field!r}{span}{items})"

    def expectation(self, entry: Statement | StepRecord) -> list[str]:
        if isinstance(entry, StepRecord) or entry.outcome is None:
            return []
        self.imports.add("import zlib")
        return [f"expect(model, {entry.outcome})"]

    def format_field(self, value: Any, format_spec: str) -> str:
        match format_spec:
            case "graph" if value.path == (-1,):
                return "model.graph"
            case "keywords":
                return "".join(self._keyword(key, self._argument(item)) for key, item in value.items())
            case "index":
                positions, shape = value
                if positions.size == 1 or not shape:
                    return repr(tuple(map(int, np.unravel_index(positions[0], shape))))
                return f"np.unravel_index({self._array(positions)}, {shape})"
            case "cells" if value.size == 1 and _listing(value):
                return str(_listing(value.reshape(())))
        return self._argument(value)

    def _keyword(self, key: str, source: str) -> str:
        plain = key.isascii() and key.isidentifier() and not keyword.iskeyword(key) and not key.startswith("__")
        return f", {key}={source}" if plain else f", **{{{key!r}: {source}}}"

    def _argument(self, value: Any) -> str:
        if isinstance(value, Locator):
            return _handle(value)
        if isinstance(value, AttributeProto):
            decoded = attribute_value(value, self._store)
            if value.type in (AttributeProto.FLOAT, AttributeProto.FLOATS):
                return _listing(np.array(decoded, np.float32)) or self._literal(decoded)
            return self._literal(decoded)
        return self._array(value.array()) if isinstance(value, Tensor) else self._literal(value)

    def _literal(self, value: Any) -> str:
        if isinstance(value, np.ndarray):
            return self._array(value)
        if isinstance(value, Message):
            return self._message(value)
        if isinstance(value, list):
            return f"[{', '.join(map(self._literal, value))}]"
        if isinstance(value, float) and not math.isfinite(value):
            return f"float({'-' * (math.copysign(1, value) < 0) + str(abs(value))!r})"
        return repr(value)

    def _array(self, array: Array) -> str:
        self.imports.add("import numpy as np")
        if array.dtype == object:
            return f"np.array({array.reshape(-1).tolist()!r}, dtype=object).reshape({array.shape})"
        dtype = repr(array.dtype.name)
        if array.dtype.type.__module__ != "numpy":
            self.imports.add("import ml_dtypes")
            dtype = f"ml_dtypes.{array.dtype.name}"
        if 0 < array.size <= _MOST_LISTED and (listed := _listing(array)):
            return f"np.array({listed}, dtype={dtype})"
        if not array.size:
            return f"np.zeros({array.shape}, dtype={dtype})"
        key = f"array_{len(self.arrays)}"
        if array.dtype.type.__module__ == "numpy":
            self.arrays[key] = array
            return f"arrays[{key!r}]"
        self.arrays[key] = array.view(f"u{array.itemsize}")  # .npz files do not know this dtype
        return f"arrays[{key!r}].view({dtype})"

    def _message(self, original: Message) -> str:
        self.imports |= {"import onnx", "from google.protobuf import text_format"}
        message, data = copy_of(original), []
        for tensor in tensors_in(message):
            if blob := detach_data(self._store, tensor):
                array = np.frombuffer(blob.read(0, blob.size), np.uint8)
                data.append(f"({_route(message, tensor)}, {self._array(array)})")
        source: str | bytes = message.SerializeToString()
        try:
            readable = text_format.MessageToString(message, as_one_line=True)
            if text_format.Parse(readable, type(message)()).SerializeToString() == source:
                source = readable
        except (text_format.Error, ValueError):
            pass  # text that is not UTF-8 has no text form
        outside = f", [{', '.join(data)}]" if data else ""
        return f"proto(onnx.{type(message).__name__}, {source!r}{outside})"


def _handle(place: Locator) -> str:
    if place.name:
        return f"model.node({place.name!r})"
    root, *parts = place.path
    steps = (f".nodes[{part}]" if isinstance(part, int) else f".subgraphs[{part!r}]" for part in parts)
    return ("model" if root == -1 else f"model.functions[{root}]") + "".join(steps)


def _listing(array: Array) -> str | None:
    """Nested lists with the shortest digits that give the very same bits, or None if there are none."""
    if array.dtype.kind in "iub" or "int" in array.dtype.name:
        return repr(array.tolist())
    if array.dtype.kind in "cO" or not np.isfinite(array.astype(np.float64)).all():
        return None
    short = np.array([float(str(item)) for item in array.reshape(-1)]).reshape(array.shape)
    return repr(short.tolist()) if short.astype(array.dtype).tobytes() == array.tobytes() else None


def _route(message: Message, target: Message) -> list[str | int] | None:
    """The fields and positions that lead from a message to one inside it."""
    if message is target:
        return []
    for field, value in message.ListFields():
        for position, item in enumerate(
            ([value] if isinstance(value, Message) else value) if field.message_type else ()
        ):
            if (rest := _route(item, target)) is not None:
                return [field.name, *([] if item is value else [position]), *rest]
    return None
