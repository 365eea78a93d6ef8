"""Preferences that last from one start to the next. The file is JSON, and keys that we do not know are kept."""

import contextlib
import json
import os
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

import platformdirs

from onnxlens.core.errors import SaveError

FORMAT_VERSION = 1
_RECENT = 10


def settings_folder() -> Path:
    return Path(os.environ.get("ONNXLENS_HOME") or platformdirs.user_config_dir("onnxlens", appauthor=False))


@dataclass
class Settings:
    theme: str = "system"  # or 'light', 'dark'
    wheel_zooms: bool = False
    open_all: bool = False
    attributes: bool = True
    weights: bool = True
    names: bool = False
    horizontal: bool = False
    essential: bool = True  # for all but small models
    minimap: bool = True
    outline: bool = True
    inspector: bool = True
    window: str = ""  # the face's own record of its size and place
    recent: list[str] = field(default_factory=list)
    runtime: dict[str, str] = field(default_factory=dict)  # the entries of the form that chooses it

    def __post_init__(self) -> None:
        self._path: Path | None = None  # settings that were not loaded are not stored
        self._stored: dict[str, Any] = asdict(self)

    @classmethod
    def load(cls) -> "Settings":
        settings, path = cls(), settings_folder() / "settings.json"
        stored = _read(path)
        for each in fields(cls):
            if type(stored.get(each.name)) is type(getattr(settings, each.name)):
                setattr(settings, each.name, stored[each.name])
        settings.recent = [name for name in settings.recent if isinstance(name, str)]
        settings._path, settings._stored = path, asdict(settings)
        return settings

    def store(self) -> None:
        """Write only what was changed here, since another window may have changed the rest."""
        from onnxlens.core.files.atomic import write_atomically

        changed = {key: value for key, value in asdict(self).items() if value != self._stored[key]}
        if self._path is None or not changed:
            return
        with contextlib.suppress(OSError, SaveError):  # a read-only home must not stop anyone from working
            self._path.parent.mkdir(parents=True, exist_ok=True)
            merged = {"version": FORMAT_VERSION} | _read(self._path) | changed
            write_atomically(self._path, json.dumps(merged, indent=2).encode())
            self._stored = asdict(self)

    def remember(self, path: Path) -> None:
        self.recent = list(dict.fromkeys([str(path), *self.recent]))[:_RECENT]
        self.store()


def _read(path: Path) -> dict[str, Any]:
    try:
        stored = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError):
        return {}
    return stored if isinstance(stored, dict) else {}
