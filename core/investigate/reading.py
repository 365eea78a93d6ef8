"""Files of measurements that were made elsewhere."""

import csv
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from onnxlens.core.errors import LoadError
from onnxlens.core.files.decoding import decode
from onnxlens.core.files.disk import DiskFile, cause, open_regular
from onnxlens.core.files.text_forms import text_form
from onnxlens.core.wording import one_line

SUFFIXES = (".json", ".csv", ".tsv")


def holds_measurements(path: Path) -> bool:
    """For a file that is dropped on a model. A .json may be a model as well."""
    if path.suffix.lower() != ".json":
        return path.suffix.lower() in SUFFIXES
    try:
        return text_form(DiskFile(path)) is None
    except (OSError, LoadError):
        return False


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Makes a LoadError of a ValueError, whose text is a clause."""
    try:
        yield
    except (OSError, ValueError, csv.Error) as error:
        reason = cause(error) if isinstance(error, OSError) else one_line(str(error), 400)
        raise LoadError(f"'{one_line(path.name)}' cannot be read: {reason}.") from None


def text_in(path: Path) -> str:
    with open_regular(path) as file:
        return decode(file.readall())
