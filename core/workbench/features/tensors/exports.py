"""The open tensor as a file."""

from pathlib import Path

import numpy as np

from onnxlens.core.errors import EditError
from onnxlens.core.graph.tensors import Tensor
from onnxlens.core.workbench.context import Workbench
from onnxlens.core.workbench.dialogs import Answers, ask, whole_number
from onnxlens.core.workbench.exporting import export_with_note
from onnxlens.core.workbench.features.running.description import model_state
from onnxlens.core.workbench.features.tensors.open_tensor import OpenTensor
from onnxlens.core.workbench.forms import Field

_HIGHEST_RATE = 1_000_000


def export_sound(bench: Workbench) -> None:
    """A tensor does not say its rate, so that is asked, with the model's or the input's as the suggestion."""
    from onnxlens.core.inputs.roles import roles_of
    from onnxlens.core.inputs.sound import stated_rate
    from onnxlens.core.workbench.features.running.feeding import Feeding

    meanings = Feeding.of(bench).meanings
    known = meanings.rate if meanings else (stated_rate(roles_of(bench.model)) or [None])[0]

    def take(typed: Answers) -> None:
        if not 0 < (rate := whole_number(typed["rate"], "The rate")) <= _HIGHEST_RATE:
            raise EditError(f"The rate is from 1 to {_HIGHEST_RATE:,} samples a second.")
        export_tensor(bench, ".wav", rate)

    field = Field("rate", "rate in Hz", str(known or Feeding.of(bench).fed.rate or ""), "edit", placeholder="16000")
    ask(bench, "Export as sound", [field], "Export…", take)


def export_tensor(bench: Workbench, suffix: str, rate: int = 0) -> None:
    if (view := OpenTensor.of(bench).view) is None:
        return
    data, run = view.data, OpenTensor.of(bench).run
    source = run.record if run else f"Stored in {model_state(bench.document)}.\n"

    def write(path: Path) -> None:
        from onnxlens.core.files.arrays import write_array
        from onnxlens.core.files.arrays.sound import write_sound

        array = data.array() if isinstance(data, Tensor) else np.asarray(data)
        write_sound(path, array.ravel(), rate) if rate else write_array(path, array)

    stem = "".join(letter if letter.isalnum() or letter in "-." else "_" for letter in view.name[-100:]).strip("._")
    note = f"Tensor: {view.name}\n{source}"
    export_with_note(bench, "Export the tensor", suffix, write, stem or "tensor", note, is_needed=run is not None)
