"""Files of measurements that were made elsewhere."""

from pathlib import Path

from onnxlens.core.errors import LoadError
from onnxlens.core.files.decoding import decode
from onnxlens.core.files.disk import DiskFile, open_regular
from onnxlens.core.files.text_forms import text_form

SUFFIXES = (".json", ".csv", ".tsv")


def holds_measurements(path: Path) -> bool:
    """For a file that is dropped on a model. A .json may be a model as well."""
    if path.suffix.lower() != ".json":
        return path.suffix.lower() in SUFFIXES
    try:
        return text_form(DiskFile(path)) is None
    except (OSError, LoadError):
        return False


def text_in(path: Path) -> str:
    with open_regular(path) as file:
        return decode(file.readall())
