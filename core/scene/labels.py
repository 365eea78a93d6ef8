"""The text beside an edge. It is made when painted, since types become known, and change, after the layout."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import lru_cache

from onnxlens.core.graph.dims import substitute
from onnxlens.core.graph.index import Scope, TypeSource
from onnxlens.core.graph.types import Dim, ValueType, dim_text
from onnxlens.core.operators.notation import short_element
from onnxlens.core.scene.scene import Edge, Net
from onnxlens.core.scene.shapes import Text
from onnxlens.core.scene.theme import fit, text_width
from onnxlens.core.wording import one_line

_NAME = re.compile(r"[^\W\d][\w.]*")
_MADE_UP = re.compile(r"unk__\d+")  # by onnx's inference, for a size that it could not tell
_DIVIDED = re.compile(r"\(([^\W\d]\w*)\+(\d+)\)//(\d+)")  # a size after some strides
_SHORT = 6  # letters of a name that is never cut


def dimension_names(main: Scope) -> frozenset[str]:
    """The names that the model's shapes are expressed in."""
    dims = {dim for name in main.inputs.names[:2000] for dim in main.declared_type(name).shape or ()}
    return frozenset(name for dim in dims if isinstance(dim, str) for name in _NAME.findall(dim))


def at_sizes(found: ValueType, sizes: Mapping[str, int]) -> ValueType:
    """With numbers for these names. A dimension that they would make negative stays as it is."""
    if not (sizes and found.shape):
        return found
    pairs = ((dim, substitute(dim, sizes)) for dim in found.shape)
    return replace(found, shape=tuple(old if isinstance(new, int) and new < 0 else new for old, new in pairs))


def edge_label(edge: Edge, type_of: TypeSource, names: frozenset[str]) -> Text | None:
    spot = edge.route.label
    if spot is None or not (text := net_label(edge.net, type_of, names, spot.room)):
        return None
    return Text(spot.x - text_width(text, "label") if spot.leftwards else spot.x, spot.y, text, "label", "muted")


def net_label(net: Net, type_of: TypeSource, names: frozenset[str], room: float) -> str:
    if net.label:
        return net.label
    if len(net.names) == 1:
        return type_label(type_of(net.scope, net.names[0]), names, room)
    text = f"{len(net.names):,} values"
    return text if text_width(text, "label") <= room else ""


@lru_cache(maxsize=20_000)
def type_label(value_type: ValueType, names: frozenset[str], room: float) -> str:
    """As much of a type as fits."""
    if value_type.kind == "unknown" or room < 14:
        return ""
    if value_type.kind != "tensor":
        return fit(str(value_type), "label", room)
    return next((choice for choice in _spellings(value_type, names) if text_width(choice, "label") <= room), "")


def _spellings(value_type: ValueType, names: frozenset[str]) -> Iterator[str]:
    """From long to short. The element type gives way first, then the names, and numbers last."""
    element = short_element(value_type.element) if value_type.element else ""
    if value_type.shape is not None:
        usual, initials = ([_dim(dim, legend) for dim in value_type.shape] for legend in _legends(names))
        clipped = [dim if dim.isdigit() or len(dim) <= 3 else "…" for dim in initials]
        for shape in (usual, initials, clipped):
            yield from (f"{element}[{'×'.join(shape)}]", f"[{'×'.join(shape)}]")
    yield element


def _initial(name: str) -> str:
    """With its number: unk__12 is U12."""
    return (name.lstrip("_") or name)[0].upper() + name[len(name.rstrip("0123456789")) :]


def _word(name: str) -> str:
    """batch_size is batch, and sequence_length is seq."""
    if len(name) <= _SHORT:
        return name
    first = name.lstrip("_").partition("_")[0] or name
    return _initial(name) if name[-1].isdigit() else first if len(first) <= _SHORT else first[:3]


@lru_cache(maxsize=64)
def _legends(names: frozenset[str]) -> list[dict[str, str]]:
    """The usual spelling of each name, and a last resort. One is shortened only as far as it stays apart."""
    legends = [{name: name for name in names}]
    for shorten in (_word, _initial):
        uses = Counter(map(shorten, names))
        legends.append({name: shorten(name) if uses[shorten(name)] == 1 else legends[-1][name] for name in names})
    return legends[1:]


def short_dim(dim: Dim, names: frozenset[str], bare: bool = False) -> str:
    """As an edge with room shows it. If `bare`, a sum has no brackets around it."""
    return _dim(dim, _legends(names)[0], bare)


def _dim(dim: Dim, legend: dict[str, str], bare: bool = False) -> str:
    if not isinstance(dim, str):
        return dim_text(dim)

    def spelled(found: re.Match[str]) -> str:
        return legend.get(found[0]) or (_initial(found[0]) if _MADE_UP.fullmatch(found[0]) else found[0])

    short = _NAME.sub(spelled, one_line(dim, 200)).replace(" ", "")
    short = re.sub(r"(?<!\w)\((\w+)\)", r"\1", short)  # the brackets of an odd name that is now a plain one
    if (divided := _DIVIDED.fullmatch(short)) and int(divided[2]) + 1 == int(divided[3]):
        return f"⌈{divided[1]}/{divided[3]}⌉"
    is_sum = re.search(r"[-+*/]", short) and not re.fullmatch(r"\w+\(.*\)", short)
    return f"({short})" if is_sum and not bare else short
