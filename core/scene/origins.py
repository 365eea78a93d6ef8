"""Where in the original program a node came from, as far as its name and metadata tell."""

import re

from onnxlens.core.graph.index import GraphNode
from onnxlens.core.graph.text import text

_DEEPEST = 12
_QUOTED = re.compile(r"'([^']*)'")
_FRAME = re.compile(r'File "([^"\n]*)", line (\d+), in [^\n]*\n[ \t]*([^\n]*)')


def metadata(node: GraphNode, key: str) -> str:
    return next((text(entry.value) for entry in node.proto.metadata_props if entry.key == key), "")


def scope_path(node: GraphNode) -> tuple[str, ...]:
    """The modules around a node, outermost first."""
    if node.proto.metadata_props and (scopes := metadata(node, "pkg.torch.onnx.name_scopes")):
        # Written as a Python list of dotted module paths, from the root '' down to the operator's own name.
        modules = [name for name in _QUOTED.findall(scopes)[:-1] if name]
        return tuple(inner.removeprefix(f"{outer}.") for outer, inner in zip(["", *modules], modules, strict=False))[
            :_DEEPEST
        ]
    return tuple(filter(None, node.name.split("/")[:-1]))[:_DEEPEST]


def source_line(node: GraphNode) -> str:
    """The innermost line of PyTorch's stack trace, as 'file:line' and the code."""
    frames = _FRAME.findall(metadata(node, "pkg.torch.onnx.stack_trace"))
    return "{}:{}\n{}".format(*frames[-1]) if frames else ""
