"""Reading a model in JSON, textproto or ONNX text, which are told apart by their content."""

import re

from onnx import ModelProto

from onnxlens.core.files import limits
from onnxlens.core.files.decoding import decode
from onnxlens.core.files.diagnosis import DamagedModelError, NotAModelError
from onnxlens.core.graph.blobs import Blob
from onnxlens.core.wording import one_line

# onnx.load takes files with these suffixes for text.
TEXT_SUFFIXES = (".json", ".onnxjson", ".onnxtext", ".onnxtxt", ".pbtxt", ".prototxt", ".textproto", ".txtpb")
_CONTROLS = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f]")
_COMMENTS = r"(?:\s|#[^\n]*+)*+"
_FIELDS = "|".join(f"{field.name}|{field.json_name}" for field in ModelProto.DESCRIPTOR.fields)
_FORMS = {
    "JSON": rf'\s*\{{\s*"(?:{_FIELDS})"',
    "textproto": rf"{_COMMENTS}(?:{_FIELDS})\s*[:{{<]",
    "ONNX text": rf'{_COMMENTS}(?:<{_COMMENTS}(?:{_FIELDS})\s*:|(?:\w+|"[^"\n]*")\s*\([^{{}}]*?\)\s*=>)',
}
_BRACKETS = re.compile(r'"(?:[^"\\]|\\.)*+"?|#[^\n]*|([({\[])|([)}\]])', re.DOTALL)
_OPENING = 2**20  # The form must show within this many bytes, after any comments.


def text_form(source: Blob) -> str | None:
    """The form of model that the file begins like."""
    opening = _opening(source)
    return next((form for form, pattern in _FORMS.items() if re.match(pattern, opening)), None)


def parse_text(source: Blob, subject: str) -> ModelProto | None:
    """None if the file is not text. `subject` is how an error's sentence begins."""
    form = text_form(source)
    opening = "" if form else _opening(source)
    if form is None and (not opening or _CONTROLS.search(opening)):
        return None
    if form is None:
        first_line = one_line(opening.strip().partition("\n")[0].strip()[:60])
        raise NotAModelError(f"{subject} is not an ONNX model but text, which begins '{first_line}'.")

    from google.protobuf import json_format, text_format
    from onnx import parser

    try:
        text = decode(bytes(source.read(0, source.size))).replace("\r\n", "\n")
        if text.count("op_type") + text.count('"opType"') > limits.MAX_NODES:  # to parse them would take minutes
            raise limits.too_many_nodes()
        _check_depth(text)
        if form == "JSON":
            return json_format.Parse(text, ModelProto(), max_recursion_depth=limits.MAX_MESSAGE_DEPTH)
        if form == "textproto":
            return text_format.Parse(text, ModelProto())
        return parser.parse_model(text)
    except RecursionError:
        raise limits.too_deep() from None
    except (json_format.Error, text_format.Error, parser.ParseError, ValueError, IndexError, RuntimeError) as error:
        detail = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
        reason = one_line(" ".join(detail.split()), 240).rstrip(".")
        raise DamagedModelError(f"{subject} looks like a model in {form}, but does not parse: {reason}.") from None


def _opening(source: Blob) -> str:
    end = min(source.size, _OPENING)
    data = source.read(0, end)
    while 0 < end < source.size and max(data[end - 2 : end]) > 0x7F:  # Cutting a character would spoil the encoding.
        end -= 2
    return decode(bytes(data[:end]))


def _check_depth(text: str) -> None:
    """onnx's parser is native code that recurses, so running out of stack there would end the process."""
    depth = 0
    for found in _BRACKETS.finditer(text):
        if found.lastindex:
            depth = depth + 1 if found.lastindex == 1 else max(depth - 1, 0)
            if depth > 2 * limits.MAX_MESSAGE_DEPTH:  # JSON has a list around most messages
                raise limits.too_deep()
