"""A WAV file as the input of a model that takes a waveform. It is never resampled."""

from pathlib import Path

import numpy as np

from onnxlens.core.errors import RunError
from onnxlens.core.files.arrays.preprocessor_config import FILE_NAME
from onnxlens.core.files.arrays.sound import Sound
from onnxlens.core.files.beside import find_beside, read_settings, understanding
from onnxlens.core.graph.elements import Array
from onnxlens.core.inputs.roles import Roles
from onnxlens.core.inputs.state import first_state, fixed_size, switch
from onnxlens.core.wording import count, listing, one_line, quoted

_RATE_KEYS = ("sampling_rate", "sample_rate")
_TELEPHONE_RATE = 8000  # what the branch is for that a speech model takes when its test of the rate fails


def stated_rate(roles: Roles) -> tuple[int, str] | None:
    """The rate that the model's metadata or a file beside it gives, and which of them."""
    for key in _RATE_KEYS:
        if roles.metadata.get(key, "").strip().isdecimal():
            return int(roles.metadata[key][:12]), "the model's metadata"
    for name in (FILE_NAME, f"{roles.path.name if roles.path else ''}.json", "config.json"):
        settings = read_settings(path := find_beside(roles.path, name))
        nested = settings["audio"] if isinstance(settings.get("audio"), dict) else {}
        for key, rate in ((key, (settings | nested).get(key)) for key in _RATE_KEYS):
            if path and rate is not None:
                with understanding(path):
                    if not isinstance(rate, int | float) or not 0 < rate < 2**31 or rate % 1:
                        raise ValueError(f"its {key} is not a number of samples a second")
                return int(rate), name
    return None


def waveform_input(roles: Roles) -> str:
    if roles.waveform is None:
        raise RunError("The model takes no waveform: none of its inputs is a long row of samples.")
    return roles.waveform


def _check_rate(roles: Roles, path: Path, rate: int) -> None:
    stated = stated_rate(roles)
    rates = sorted({*roles.tested_rates, _TELEPHONE_RATE}) if roles.tested_rates else []
    if not rates and stated and rate != stated[0]:
        wanted = f"{stated[1]} asks for {stated[0]} Hz"
    elif rates and rate not in rates:
        wanted = f"the model has branches for {listing([str(each) for each in rates])} Hz"
    else:
        return
    raise RunError(f"{one_line(str(path), 200)} is sampled at {rate} Hz, and {wanted}. Resample it first.")


def sound_inputs(roles: Roles, path: Path, sound: Sound, part: slice = slice(None)) -> dict[str, Array]:
    """Channels are averaged, unless the input has an axis for just so many."""
    name = waveform_input(roles)
    _check_rate(roles, path, sound.rate)
    kind, samples, file = roles.types[name], sound.samples[part].T, one_line(str(path), 200)
    rank, length = len(kind.shape or (1, 1)), samples.shape[1]
    channels = (fixed_size(roles, name, 1) or 1) if rank == 3 else 1
    if channels != len(samples):
        samples = samples.mean(0, keepdims=True).repeat(channels, 0)
    if (room := fixed_size(roles, name, -1)) not in (None, length):
        raise RunError(f"{file} gives {count(length, 'sample')}, and {quoted(name)} takes exactly {room:,}.")
    settings = read_settings(find_beside(roles.path, FILE_NAME))
    if roles.dtype(name) == np.int16:
        samples = np.rint(samples * 32768).clip(-32768, 32767)
    elif settings.get("do_normalize") and settings.get("feature_size", 1) == 1 and "sampling_rate" in settings:
        samples = (samples - samples.mean()) / np.sqrt(samples.var() + 1e-7)  # as wav2vec 2.0 is trained
    batch = (fixed_size(roles, name, 0) or 1) if rank > 1 else 1
    shape = [(length,), (batch, length), (batch, channels, length)][rank - 1]
    values = {name: np.broadcast_to(samples if rank == 3 else samples[0], shape).astype(roles.dtype(name))}
    if roles.mask:
        values[roles.mask] = np.ones((batch, length), roles.dtype(roles.mask))
    for other, number in ((roles.rate, sound.rate), (roles.length, length)):
        if other:
            values[other] = switch(roles, other, number, batch)
    return values | first_state(roles, name, batch)
