"""Putting a model and its new data files on the disk.

Two files cannot be swapped at once. So data goes only to names that are free, and the one rename of the model is the
moment at which the save happens: before it the old model has all its data, and after it the new one.
"""

import contextlib
from pathlib import Path

from onnxlens.core.files.atomic import Draft, remove_stale_drafts
from onnxlens.core.files.disk import Stamp
from onnxlens.core.graph.blobs import Piece, total_size
from onnxlens.core.progress import Progress

_OPEN_DRAFTS = 32  # a model may have a file for each tensor, and a process only so many descriptors


def write_files(target: Path, model: list[Piece], data: dict[Path, list[Piece]], progress: Progress) -> Stamp | None:
    """Gives the stamp of the new model file. An error or a cancellation leaves the folder as it was."""
    done, total = 0, total_size(model) + sum(map(total_size, data.values()))

    def advance(count: int) -> None:
        nonlocal done
        done += count
        progress.report(done, total)

    remove_stale_drafts(target)
    with contextlib.ExitStack() as undo, contextlib.ExitStack() as drafts:
        draft = drafts.enter_context(Draft(target))
        draft.write(model, advance)
        stamp = Stamp.at(draft.path)

        def remove_unless_saved(made: Path) -> None:
            if Stamp.at(target) != stamp:  # an interrupt may come just after the rename
                with contextlib.suppress(OSError):
                    (made.rmdir if made.is_dir() else made.unlink)()

        for number, (path, pieces) in enumerate(data.items()):
            for folder in reversed(path.parents):
                if not folder.exists():
                    folder.mkdir()
                    undo.callback(remove_unless_saved, folder)
            with contextlib.ExitStack() as own:
                # While it is open, another save of the same path does not take it for a leftover.
                part = (drafts if len(data) - number <= _OPEN_DRAFTS else own).enter_context(Draft(target))
                part.write(pieces, advance)
                part.create(path)
                undo.callback(remove_unless_saved, path)
        progress.check()
        draft.replace(target)
        undo.pop_all()
    return stamp
