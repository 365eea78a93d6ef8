"""Sound from and to WAV files."""

import io
from pathlib import Path
from typing import NamedTuple

import numpy as np

from onnxlens.core.files.atomic import write_atomically
from onnxlens.core.files.beside import understanding
from onnxlens.core.graph.elements import Array


class Sound(NamedTuple):
    samples: Array  # float32 from -1 to 1, by time and channel
    rate: int


def read_sound(path: Path) -> Sound:
    """Raises LoadError."""
    import soundfile

    with understanding(path), path.open("rb") as file:
        try:
            sound = Sound(*soundfile.read(file, dtype="float32", always_2d=True))
        except (soundfile.SoundFileError, TypeError):
            raise ValueError("it is no WAV file, or it is damaged") from None
        if not sound.samples.size:
            raise ValueError("it holds no sound")
        return sound


def write_sound(path: Path, samples: Array, rate: int) -> None:
    """One channel. Floats are stored as floats, so that nothing is clipped or rounded."""
    import soundfile

    buffer, is_pcm = io.BytesIO(), samples.dtype == np.int16
    soundfile.write(
        buffer, samples if is_pcm else samples.astype(np.float32), rate, "PCM_16" if is_pcm else "FLOAT", format="WAV"
    )
    write_atomically(path, buffer.getvalue())
