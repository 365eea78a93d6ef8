"""Writing files so that a path holds either all of the old content or all of the new, whatever happens."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from onnxlens.core.errors import SaveError
from onnxlens.core.files.data_file_cleanup import belongs_to_a_model
from onnxlens.core.files.disk import Stamp, cause
from onnxlens.core.files.locations import real_path
from onnxlens.core.files.temporary_files import TemporaryFile, remove_stale_temporaries
from onnxlens.core.graph.blobs import Piece, UnreadableError, total_size
from onnxlens.core.progress import Progress
from onnxlens.core.wording import one_line

_MOST_OPEN = 32  # A model may have a data file for each tensor, and a process only so many descriptors.


def write_files(target: Path, model: list[Piece], data: dict[Path, list[Piece]], progress: Progress) -> Stamp | None:
    """Writes a model and its new data files, and gives the model file's stamp. A failure leaves the folder as it was.

    Two files cannot be swapped at once. So data goes only to names that are free, and renaming the model is the
    moment of the save: before it the old model has all its data, and after it the new one has.
    """
    done, total = 0, total_size(model) + sum(map(total_size, data.values()))

    def advance(count: int) -> None:
        nonlocal done
        done += count
        progress.report(done, total)

    remove_stale_temporaries(target)
    with contextlib.ExitStack() as undo, contextlib.ExitStack() as open_files:
        model_file = open_files.enter_context(TemporaryFile(target))
        model_file.write(model, advance)
        stamp = Stamp.at(model_file.path)

        def remove_unless_saved(made: Path) -> None:
            if Stamp.at(target) != stamp:  # An interrupt may come just after the rename.
                with contextlib.suppress(OSError):
                    (made.rmdir if made.is_dir() else made.unlink)()

        for number, (path, pieces) in enumerate(data.items()):
            for folder in reversed(path.parents):
                if not folder.exists():
                    folder.mkdir()
                    undo.callback(remove_unless_saved, folder)
            with contextlib.ExitStack() as closed_early:
                # While it is open it is locked, so another save to the same path does not remove it as unused.
                part = (open_files if len(data) - number <= _MOST_OPEN else closed_early).enter_context(
                    TemporaryFile(target)
                )
                part.write(pieces, advance)
                part.create(path)
                undo.callback(remove_unless_saved, path)
        progress.check()
        model_file.replace(target)
        undo.pop_all()
    return stamp


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    """Writes a picture, a script or a table. It refuses to replace a model or its data. Raises SaveError."""
    with saving(Path(path)):
        target = destination(Path(path))
        if belongs_to_a_model(target):
            raise save_error(target, "it is a model, or a data file that a model needs")
        remove_stale_temporaries(target)
        with TemporaryFile(target) as model_file:
            model_file.write([data])
            model_file.replace(target)


@contextlib.contextmanager
def saving(path: Path) -> Iterator[None]:
    """Turn what can go wrong with files into a SaveError about `path`."""
    try:
        yield
    except (OSError, UnreadableError) as error:
        reason = cause(error) if isinstance(error, OSError) else error.reason
        raise save_error(path, reason) from None


def save_error(path: Path, reason: str) -> SaveError:
    return SaveError(f"'{one_line(str(path))}' cannot be saved: {reason}.")


def destination(path: Path) -> Path:
    """The path to replace in order to write `path`.

    A link to a file beside it is written through. Any other link is itself replaced, because its file may be shared:
    a blob in the Hugging Face cache serves every revision that has the same content.
    """
    if "\0" in str(path):
        raise save_error(path, "that is not a file name")
    if path.is_dir():
        raise save_error(path, "it is a folder")
    if not path.parent.is_dir():
        raise save_error(path, "its folder does not exist")
    folder = real_path(path.parent)
    if (path.exists() and not path.is_file()) or folder == Path("/dev"):
        raise save_error(path, "it is not a regular file")
    real = real_path(path)
    target = real if real.parent == folder else folder / path.name
    if target.exists() and not target.is_symlink() and not os.access(target, os.W_OK):
        raise save_error(path, "it is read-only")  # A rename would replace it regardless.
    return target
