"""A scene as Graphviz source, with open blocks as clusters."""

import graphviz

from onnxlens.core.graph.index import TypeSource
from onnxlens.core.scene.labels import net_label
from onnxlens.core.scene.scene import Box, Panel, Scene
from onnxlens.core.scene.shapes import Text
from onnxlens.core.scene.theme import colours
from onnxlens.core.wording import one_line


def to_dot(scene: Scene, type_of: TypeSource) -> str:
    names = {box: f"n{number}" for number, box in enumerate(scene.boxes.values())}
    graph = graphviz.Digraph(
        graph_attr={"rankdir": "LR" if scene.horizontal else "TB", "fontname": "Helvetica"},
        node_attr={"shape": "box", "style": "rounded,filled", "fontname": "Helvetica", "fontsize": "11"},
        edge_attr={"fontname": "Helvetica", "fontsize": "9"},
    )
    _add_panel(graph, scene.root, names)
    for net in dict.fromkeys(net for nets in scene.nets.values() for net in nets):
        label = net_label(net, type_of, scene.dimension_names, 400)
        for target in net.targets:
            graph.edge(names[net.source], names[target], label=_plain(label))
    source: str = graph.source
    return source


def _plain(*lines: str) -> str:
    """Text in which Graphviz finds no escape, entity or HTML."""
    escaped = (graphviz.escape(one_line(line, 1000).replace("&", "&amp;")) for line in lines)
    text: str = graphviz.nohtml("\\n".join(escaped))
    return text


def _add_panel(graph: graphviz.Digraph, panel: Panel, names: dict[Box, str]) -> None:
    palette = colours(dark=False)
    for box in panel.boxes:
        lines: dict[float, list[str]] = {}
        for shape in box.card.shapes:
            if isinstance(shape, Text):
                lines.setdefault(round(shape.y / 4), []).append(shape.text)
        label = _plain(*(" ".join(words) for words in lines.values()))
        if box.inside:
            with graph.subgraph(name=f"cluster_{names[box]}") as cluster:
                cluster.attr(label=label, style="rounded", color=palette["frame_line"])
                if box.kind == "node":
                    cluster.node(names[box], label)
                _add_panel(cluster, box.inside, names)
        else:
            graph.node(names[box], label, tooltip=_plain(box.name), color=palette[box.card.tint], fillcolor="white")
        for dock in box.docks:
            graph.edge(names[dock], names[box])
