"""Which files a model may name as its external data."""

import os
import posixpath
import re
from pathlib import Path

_ABSOLUTE = re.compile(r"[/\\]|[A-Za-z]:[/\\]")


class ForbiddenLocationError(Exception):
    """Its text completes "the location …"."""


def locate(folder: Path, location: str) -> Path:
    """The real path that `location` means in `folder`. There need be no file."""
    if _ABSOLUTE.match(location):  # The rules of every system apply, so that a model is judged the same on all.
        raise ForbiddenLocationError("is an absolute path")
    if not _is_file_name(location):
        raise ForbiddenLocationError("is not a file name")
    if posixpath.normpath(location.replace("\\", "/")).split("/")[0] == "..":
        raise ForbiddenLocationError("climbs out of the model's folder")
    home = real_path(folder)
    real = real_path(home / posixpath.normpath(location))
    if real.is_relative_to(home):
        if any(part.startswith(".") for part in real.relative_to(home).parts):
            raise ForbiddenLocationError("is hidden, as private files such as .ssh and .env are")
    elif not _is_cached_blob(home, real):
        raise ForbiddenLocationError("is a link that leads out of the model's folder")
    return real


def _is_file_name(location: str) -> bool:
    try:
        return bool(location) and b"\0" not in os.fsencode(location) and not (os.name == "nt" and ":" in location)
    except UnicodeEncodeError:
        return False


def real_path(path: Path) -> Path:
    return Path(os.path.realpath(path))  # Path.resolve raises on a loop of links before Python 3.13


def _is_cached_blob(home: Path, real: Path) -> bool:
    """The Hugging Face cache links REPOSITORY/snapshots/REVISION/… to REPOSITORY/blobs/HASH.

    That may be a link in turn, to blobs/XX/HASH in a store beside the repositories, which has a marker file.
    """
    for repository in (above.parent for above in home.parents if above.name == "snapshots"):
        shared = repository.parent / "blobs"
        if real.parent == repository / "blobs":
            return True
        if real.parent.parent == shared and (shared / ".huggingface-shared-blobs").exists():
            return True
    return False


def folders_of(model: Path) -> list[Path]:
    """The model's folder and, if the model is a link, that of each further link and of the file itself."""
    folders = [model.parent]
    while model.is_symlink() and len(folders) < 40:
        model = model.parent / model.readlink()
        folders.append(model.parent)
    return folders
