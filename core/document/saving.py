"""Saving a document: the check before, and the bookkeeping after."""

import logging

from onnxlens.core.document.document import Document
from onnxlens.core.document.handles import problem_from
from onnxlens.core.errors import InvalidModelError, SaveError
from onnxlens.core.files.model_file import SaveReport, StrPath
from onnxlens.core.progress import Progress
from onnxlens.core.wording import count

_REASONS_SHOWN = 5
_log = logging.getLogger("onnxlens")


def refuse_if_invalid(document: Document) -> None:
    errors = [problem_from(document, each) for each in document.checker.own_errors()]
    if errors:
        reasons = [f"- {error.message}" for error in errors[:_REASONS_SHOWN]]
        if len(errors) > _REASONS_SHOWN:
            reasons.append(f"- and {len(errors) - _REASONS_SHOWN:,} more")
        heading = f"The model has {count(len(errors), 'error')}. Pass force=True to save it anyway."
        raise InvalidModelError("\n".join([heading, *reasons]), errors)


def save_document(
    document: Document,
    path: StrPath,
    *,
    external_data: bool | None = None,
    force: bool = False,
    progress: Progress | None = None,
    log_notes: bool = True,
) -> SaveReport:
    """A caller that shows the report's notes itself turns `log_notes` off.

    The lock is not held while writing, which may take minutes: views need the lock to stay responsive.
    """
    history = document.history
    with document.index.lock:
        if history.is_midway:
            raise SaveError("A model cannot be saved inside `with model.edit(...)`, which may yet be rolled back.")
        if not force:
            refuse_if_invalid(document)
        snapshot, state = document.file.snapshot(), history.latest
    report = document.file.save(path, external_data, progress, snapshot)
    with document.index.lock:
        history.mark_saved(state)
        if history.modified:
            report = SaveReport(report.path, (*report.notes, "Edits made during the save are not in the file."))
    for note in report.notes if log_notes else ():
        _log.warning("%s", note)  # not warnings.warn, which hides repeats and may raise after the file is written
    return report
