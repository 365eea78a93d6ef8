"""Names for what an edit adds to another layer."""

import re
from collections.abc import Mapping

from onnxlens.core.blocks.layers import Layer


def name_in(layer: Layer, source: Layer, name: str, known: Mapping[str, str]) -> str:
    """What `name` of the source layer becomes, before it is made unique. `known` has the names that are settled."""
    if not name:
        return ""
    ends = (found.start() for found in re.finditer(r"[\W_]|$", name))
    if stem := max((name[:end] for end in ends if known.get(name[:end], name[:end]) != name[:end]), default=""):
        return known[stem] + name.removeprefix(stem)
    if f"/{source.title}/" in name:
        return name.replace(f"/{source.title}/", f"/{layer.title}/", 1)
    for old, new in ((source.title, layer.title), (str(source.number), str(layer.number))):
        if found := re.search(rf"(?<!\d){re.escape(old)}(?!\d)", name):
            return name[: found.start()] + new + name[found.end() :]
    return f"{name}_{layer.number}"
