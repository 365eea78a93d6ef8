"""The public `Runtime`: which ONNX Runtime to ask, and how it is set up."""

import math
import os
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from onnxlens.core.engines.process import borrowed
from onnxlens.core.engines.worker import CPU, LEVELS
from onnxlens.core.errors import RunError
from onnxlens.core.progress import Progress
from onnxlens.core.wording import count, one_line

Level = Literal["none", "basic", "extended", "all"]
_IN_AN_ENVIRONMENT = ("bin/python", "Scripts/python.exe", "python.exe")


@dataclass(frozen=True)
class Runtime:
    """ONNX Runtime in a process of its own, which starts when it is needed and ends soon after.

    `optimise` is True, False, or one of the levels 'none', 'basic', 'extended' and 'all'. `python` is another Python,
    or its environment's folder, that has onnxruntime and NumPy. Without `threads`, ONNX Runtime chooses. `timeout` is
    the seconds after which it is taken to hang.
    """

    provider: str = CPU
    optimise: bool | Level = True
    python: str | os.PathLike[str] | None = None
    threads: int | None = None
    timeout: float | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.provider, str) or not self.provider:
            raise RunError(f"The provider must be a name such as {CPU!r}, not {self.provider!r}.")
        if not isinstance(self.optimise, bool) and self.optimise not in list(LEVELS):
            raise RunError(f"optimise must be True, False, {', '.join(map(repr, LEVELS))}, not {self.optimise!r}.")
        if self.threads is not None and not (type(self.threads) is int and 1 <= self.threads <= 1024):
            raise RunError(f"The number of threads must be a whole number from 1 to 1,024, not {self.threads!r}.")
        if self.timeout is not None and not (isinstance(self.timeout, int | float) and 0 < self.timeout < math.inf):
            raise RunError(f"The time limit must be a number of seconds above 0, not {self.timeout!r}.")
        if self.python is not None:
            object.__setattr__(self, "python", _located(self.python))

    @property
    def level(self) -> Level:
        return "all" if self.optimise is True else self.optimise or "none"

    @property
    def version(self) -> str:
        """Of ONNX Runtime, such as '1.16.3'. Raises RunError if it is not installed."""
        return str(self._about["version"])

    @property
    def providers(self) -> list[str]:
        """Those that this build of ONNX Runtime has."""
        return list(self._about["providers"])

    @cached_property
    def _about(self) -> dict[str, Any]:
        with borrowed(self._python, Progress()) as process:
            return process.about

    @property
    def _python(self) -> Path | None:
        return None if self.python is None else Path(self.python)

    def _title(self, version: str = "") -> str:
        """Such as 'ONNX Runtime 1.16.3 (CPU, all optimisations, 2 threads)'."""
        parts = [short_provider(self.provider), f"{'no' if self.level == 'none' else self.level} optimisations"]
        parts += [count(self.threads, "thread")] if self.threads else []
        return f"ONNX Runtime {version}".rstrip() + f" ({', '.join(parts)})"


def short_provider(name: str) -> str:
    return one_line(name.removesuffix("ExecutionProvider"), 60)


def _located(python: str | os.PathLike[str]) -> Path:
    """Links are not followed: a virtual environment's Python is one, and is known by where the link is."""
    if not isinstance(python, str | os.PathLike) or not os.fspath(python):
        raise RunError(f"python must be the path of a Python, not {python!r}.")
    name, path = os.fspath(python), Path(os.path.expanduser(python))  # noqa: PTH111
    if name == path.name and not os.path.isdir(path):  # noqa: PTH112
        found = shutil.which(name)  # On Windows it looks in the current folder too, where a model may be.
        if found is None or not Path(found).is_absolute():
            raise RunError(f"There is no '{one_line(name)}' on the PATH. Give the whole path of a Python.")
        return Path(found)
    for each in (path, *(path / inner for inner in _IN_AN_ENVIRONMENT)):
        if os.path.isfile(each):  # noqa: PTH113
            return each.absolute()
    raise RunError(f"There is no Python at '{one_line(name)}'.")
