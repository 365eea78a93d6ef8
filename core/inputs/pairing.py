"""Which outputs are the state that a model takes back at its next step."""

import re
from collections.abc import Mapping

from onnxlens.core.graph.types import ValueType

# These words say when a state is from, and not which one it is.
_TENSES = r"past_key_values|present_key_values|past|present|previous|prev|new|next|updated|initial|init|final"
_SIDES = r"inputs?|outputs?|in|out"
_STATES = r"past|cache|state|hidden|memory|^[hc]\d?$"


def is_cache(name: str, kind: ValueType) -> bool:
    return bool(re.search("past|cache", name, re.I)) and len(kind.shape or ()) >= 3


def _stem(name: str) -> str:
    """'past_key_values.0.key' and 'present.0.key' have the same, and so have 'state' and 'stateN', or 'h0' and 'hn'."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()
    words = re.sub(r"^([hc])_?[0n]$|^(.*state)_?n$", r"\1\2", words)
    words = re.sub(rf"(?<![a-z])({_TENSES}|{_SIDES})(?![a-z])", " ", words)
    return " ".join(re.findall(r"[^\W\d_]+|\d+", words))


def can_feed(output: ValueType, taker: ValueType, growing: int = 1) -> bool:
    """As far as the declared types tell. A cache grows, so that many axes may differ."""
    if (output.kind, output.element) != (taker.kind, taker.element):
        return False
    if output.shape is None or taker.shape is None:
        return True
    pairs = zip(output.shape, taker.shape, strict=False)
    differing = sum(isinstance(a, int) and isinstance(b, int) and a != b for a, b in pairs)
    return len(output.shape) == len(taker.shape) and differing <= growing


def state_pairs(inputs: Mapping[str, ValueType], outputs: Mapping[str, ValueType]) -> dict[str, str]:
    """The output for each input that has one: by their names, and then by type among those named like a state."""
    stems: dict[str, list[str]] = {}
    for name in outputs:
        stems.setdefault(_stem(name), []).append(name)
    pairs: dict[str, str] = {}
    for name, kind in inputs.items():
        stem, growing = _stem(name), int(is_cache(name, kind))
        is_state = bool(re.search(_STATES, name, re.I))
        if not is_state and (not stem or stem.isdecimal() or name == next(iter(inputs))):
            continue  # 'input' and 'output' are no pair
        found = [each for each in stems.get(stem, ()) if can_feed(outputs[each], kind, growing)]
        if len(found) == 1 and found[0] not in pairs.values() and len(inputs) > 1:
            pairs[name] = found[0]
    left = [name for name in list(inputs)[1:] if name not in pairs and re.search(_STATES, name, re.I)]
    spare = [name for name in list(outputs)[1:] if name not in pairs.values()]
    while left:
        kind = inputs[left[0]]
        alike = [name for name in left if inputs[name] == kind]
        found = [name for name in spare if can_feed(outputs[name], kind, int(is_cache(left[0], kind)))]
        if len(found) == len(alike):
            pairs |= dict(zip(alike, found, strict=True))
            spare = [name for name in spare if name not in found]
        left = [name for name in left if name not in alike]
    return {name: pairs[name] for name in inputs if name in pairs}
