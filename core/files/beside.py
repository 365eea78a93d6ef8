"""The files that come with a model from Hugging Face: its tokenizer and its settings. They are only ever data."""

import csv
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from onnxlens.core.errors import LoadError
from onnxlens.core.files.decoding import decode
from onnxlens.core.files.disk import cause
from onnxlens.core.wording import byte_size, one_line

_LARGEST = 256 << 20  # bytes


def find_beside(model_path: Path | None, name: str) -> Path | None:
    """In the model's folder, or else one up, since the Hub keeps exports one level down."""
    folders = model_path.absolute().parents[:2] if model_path else ()
    with understanding(Path(name)):
        return next((folder / name for folder in folders if (folder / name).is_file()), None)


@contextmanager
def understanding(path: Path) -> Iterator[None]:
    """What goes wrong inside becomes a LoadError that names the file."""
    try:
        yield
    except (OSError, ValueError, OverflowError, RecursionError, csv.Error) as error:
        reason = cause(error) if isinstance(error, OSError) else str(error)
        raise LoadError(f"{one_line(str(path), 200)} cannot be read: {one_line(reason, 400).rstrip('.')}.") from None


def read_text(path: Path) -> str:
    with understanding(path):
        if (size := path.stat().st_size) > _LARGEST:
            raise ValueError(f"at {byte_size(size)}, it is too large")
        if not path.is_file():
            raise ValueError("it is no file")
        return decode(path.read_bytes())


def _number(text: str) -> int | float:
    """Some programs write 224 as 224.0."""
    return int(number) if (number := float(text)).is_integer() else number


def read_json(path: Path) -> Any:
    with understanding(path):
        try:
            return json.loads(read_text(path), parse_float=_number)
        except json.JSONDecodeError as error:
            raise ValueError(f"it is not valid JSON. {error}") from None


def read_settings(path: Path | None) -> dict[str, Any]:
    """A JSON object, which is empty without a path."""
    if path is None:
        return {}
    with understanding(path):
        if not isinstance(settings := read_json(path), dict):
            raise ValueError("it holds no settings")
        return settings
