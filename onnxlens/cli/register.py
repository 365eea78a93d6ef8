"""`onnxlens register`: a desktop entry and the .onnx association, by the freedesktop.org specifications."""

import re
import shutil
import subprocess
import sys
from typing import Annotated

import typer

from onnxlens.cli.output import show
from onnxlens.core.errors import Error

_MIME_TYPE = "application/x-onnx"
_ENTRY = """[Desktop Entry]
Type=Application
Name=onnxlens
Comment=View, edit and debug ONNX models
Exec={python} -m onnxlens %F
Icon=onnxlens
Terminal=false
Categories=Development;Science;
MimeType={mime_type};
StartupWMClass=onnxlens
"""
_TYPE = f"""<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="{_MIME_TYPE}">
    <comment>ONNX model</comment>
    <glob pattern="*.onnx"/>
  </mime-type>
</mime-info>
"""


def command(remove: Annotated[bool, typer.Option("--remove", help="Take it out again.")] = False) -> None:
    """Add onnxlens to your application menu, and offer it for .onnx files. For Linux desktops."""
    import platformdirs

    from onnxlens.assets import FOLDER
    from onnxlens.core.files.atomic import saving, write_atomically

    if sys.platform in ("win32", "darwin"):
        raise Error("This is for Linux desktops. Here, use the system's own 'Open with' on an .onnx file.")
    home = platformdirs.user_data_path()
    entry = _ENTRY.format(python=_argument(sys.executable), mime_type=_MIME_TYPE)
    files = {
        home / "applications/onnxlens.desktop": entry.encode(),
        home / "mime/packages/onnxlens.xml": _TYPE.encode(),
        home / "icons/hicolor/scalable/apps/onnxlens.svg": (FOLDER / "logo.svg").read_bytes(),
    }
    for path, content in files.items():
        with saving(path):
            path.unlink(missing_ok=True) if remove else path.parent.mkdir(parents=True, exist_ok=True)
        if not remove:
            write_atomically(path, content)
        show(f"{'Removed' if remove else 'Wrote'} {path}")
    for program, folder in (("update-mime-database", "mime"), ("update-desktop-database", "applications")):
        if shutil.which(program) and (home / folder).is_dir():
            subprocess.run([program, home / folder], check=False, capture_output=True)


def _argument(text: str) -> str:
    """Quoted for Exec, and then escaped as every string of a desktop entry is."""
    return '"' + re.sub(r'(["`$\\])', r"\\\1", text).replace("\\", "\\\\").replace("%", "%%") + '"'
