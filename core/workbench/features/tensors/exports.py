"""The open tensor as a file."""

from pathlib import Path

import numpy as np

from onnxlens.core.graph.tensors import Tensor
from onnxlens.core.workbench.context import Workbench
from onnxlens.core.workbench.exporting import export_with_note
from onnxlens.core.workbench.features.running.description import model_state
from onnxlens.core.workbench.features.tensors.open_tensor import OpenTensor


def export_tensor(bench: Workbench, suffix: str) -> None:
    if (view := OpenTensor.of(bench).view) is None:
        return
    data, run = view.data, OpenTensor.of(bench).run
    source = run.record if run else f"Stored in {model_state(bench.document)}.\n"

    def write(path: Path) -> None:
        from onnxlens.core.files.arrays import write_array

        write_array(path, data.array() if isinstance(data, Tensor) else np.asarray(data))

    stem = "".join(letter if letter.isalnum() or letter in "-." else "_" for letter in view.name[-100:]).strip("._")
    note = f"Tensor: {view.name}\n{source}"
    export_with_note(bench, "Export the tensor", suffix, write, stem or "tensor", note, is_needed=run is not None)
