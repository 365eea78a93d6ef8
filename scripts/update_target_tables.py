#!/usr/bin/env python3
"""Rewrite core/targets/releases.json from the wheels of ONNX Runtime, from 1.16 to the installed release.

Run it with Python 3.11, the last that 1.16 has a wheel for. Each release is asked as any installed one is.
"""

import subprocess
import sys
import tempfile
import venv

import onnxruntime

from onnxlens.core.engines.runtime import Runtime
from onnxlens.core.progress import Progress
from onnxlens.core.targets import tables

FIRST, FIRST_WITH_NUMPY_2 = 16, 19


def table_of(minor):
    with tempfile.TemporaryDirectory() as folder:
        venv.create(folder, symlinks=sys.platform != "win32")
        runtime = Runtime(python=folder)
        wheels = [f"onnxruntime==1.{minor}.*", "numpy" if minor >= FIRST_WITH_NUMPY_2 else "numpy<2"]
        pip = [sys.executable, "-m", "pip", "--python", runtime.python, "install", "--quiet", "--no-compile"]
        subprocess.run([*pip, "--no-deps", "--only-binary", ":all:", *wheels], check=True)
        table = tables.ask_for_table(runtime, Progress())
    print(table["release"], "IR", table["ir_version"], table["opsets"], len(table["operators"]), "operators")
    return table


def main():
    last = int(onnxruntime.__version__.split(".")[1])
    tables.STORED.write_text(tables.packed([table_of(minor) for minor in range(FIRST, last + 1)]), "utf-8")


if __name__ == "__main__":
    main()
