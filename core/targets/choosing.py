"""From what a user names to a target."""

import os
import re
from pathlib import Path

from onnxlens.core.document.document import Document
from onnxlens.core.engines.runtime import Runtime, short_provider
from onnxlens.core.engines.worker import CPU
from onnxlens.core.errors import LoadError
from onnxlens.core.progress import Progress
from onnxlens.core.targets import tables
from onnxlens.core.targets.accelerator import Accelerator
from onnxlens.core.targets.onnx_runtime import RuntimeTarget
from onnxlens.core.targets.target import Target
from onnxlens.core.targets.watching import TargetWatch
from onnxlens.core.wording import one_line, quoted

Choice = Runtime | str | os.PathLike[str]


def find_target(choice: Choice, progress: Progress) -> Target:
    if isinstance(choice, Runtime):
        table = tables.ask_for_table(choice, progress)
        title = f"ONNX Runtime {one_line(table['release'], 40)}"
        title += f" with {short_provider(choice.provider)}" * (choice.provider != CPU)
        title += " (by its release's table)" * ("is_stored" in table)
        return RuntimeTarget(title, table, choice.provider, choice.level != "none")
    if not isinstance(choice, str | os.PathLike):
        raise TypeError(f"A target is a release's name, a Runtime, a path or None, not {type(choice).__name__}.")
    name, known = os.fspath(choice), [*tables.limits()]
    if name.lower().endswith(".toml"):
        return Accelerator(Path(os.path.expanduser(name)))  # noqa: PTH111
    if not (found := re.fullmatch(r"onnxruntime(?:(?:-|==| )(\d+\.\d+)(?:\.\d+)?)?", name.strip().lower())):
        kinds = f"a release such as 'onnxruntime-{known[0]}', 'onnxruntime' for the installed one, or a .toml file"
        raise LoadError(f"{quoted(name)} is no target. Name {kinds}.")
    if found[1] is None:
        return find_target(Runtime(), progress)
    if found[1] not in known:
        have = f"only for {known[0]} to {known[-1]}. Any that is installed can be the target"
        raise LoadError(f"There is no table for ONNX Runtime {found[1]}, {have}.")
    return RuntimeTarget(f"ONNX Runtime {found[1]}", tables.stored_table(found[1]))


def set_target(document: Document, choice: Choice, target: Target | None = None) -> None:
    """`target` is what `find_target` gave for the choice, if it has been asked."""
    target = target or find_target(choice, Progress())
    with document.index.lock:
        watch = TargetWatch(document, target, choice)
        document.checker.set_watch(watch)
    document.retargeted.emit()
