"""Any numbers by node name, from a CSV or JSON file."""

import math
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from onnxlens.core.document.document import Document
from onnxlens.core.engines.node_names import NodeNames
from onnxlens.core.files.arrays.tables import read_labelled
from onnxlens.core.files.beside import understanding
from onnxlens.core.graph.index import GraphNode
from onnxlens.core.graph.numerals import is_number
from onnxlens.core.investigate.profile import Profile, of_trace
from onnxlens.core.investigate.reading import text_in
from onnxlens.core.investigate.trace import events_in, parse_json
from onnxlens.core.wording import quoted

Columns = dict[str, dict[str, float]]  # by heading, and then by name


class NodeNumbers(NamedTuple):
    columns: dict[str, dict[GraphNode, float]]
    strangers: list[str]  # the names that no node has


def read_measurements(document: Document, path: Path) -> Profile | NodeNumbers:
    """A trace, or numbers by the name of a node or of its output. Raises LoadError."""
    with document.index.lock:
        names = NodeNames(document.index.main.nodes)
        nodes = names.makers | names.nodes | {node.name: node for node in document.index.main.nodes if node.name}
    with understanding(path):
        text = text_in(path)
        if path.suffix.lower() == ".json":
            data = parse_json(text, partial(_without_repeats, nodes))
            if events_in(data) is not None:
                return of_trace(document, path, data)
            columns = _from_json(data, nodes)
        else:
            columns = read_labelled(text, nodes.__contains__)
        found = {title: {nodes[n]: v for n, v in each.items() if n in nodes} for title, each in columns.items()}
        if not any(found.values()):
            example = next((f", such as {quoted(name)}" for name in names.nodes), "")
            raise ValueError(f"it has no number beside the name of one of this model's nodes{example}")
    strangers = dict.fromkeys(name for each in columns.values() for name in each if name not in nodes)
    return NodeNumbers({title: each for title, each in found.items() if each}, list(strangers))


def _from_json(data: Any, nodes: dict[str, GraphNode]) -> Columns:
    columns: Columns = {}
    entries = list(_entries(data, nodes, "Value"))
    for title, name, number in entries:
        if type(number) in (int, float) and not math.isnan(value := float(str(number))):
            if name in columns.setdefault(title, {}) and name in nodes:
                raise ValueError(f"it names {quoted(name)} twice")
            columns[title][name] = value
    for title, name, text in entries:
        if isinstance(text, str) and name in nodes and is_number(text) and (title in columns or not columns):
            raise ValueError(f"{quoted(name)} has the text {quoted(text)} for a number. Write it without quotes")
    return columns


def _without_repeats(nodes: dict[str, GraphNode], pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        for name, times in Counter(name for name, _ in pairs).items():
            if times > 1 and name in nodes:
                raise ValueError(f"it names {quoted(name)} twice")
    return found


def _entries(data: Any, nodes: dict[str, GraphNode], title: str, depth: int = 0) -> Iterator[tuple[str, str, Any]]:
    """Each with its heading and its name. The names may be keys, or stand in records or pairs, at any level."""
    if isinstance(data, dict) and any(key in nodes for key in data):
        for name, item in data.items():
            for heading, number in item.items() if isinstance(item, dict) else [(title, item)]:
                yield heading, name, number
    elif isinstance(data, dict) and depth < 4:
        for key, item in data.items():
            yield from _entries(item, nodes, key, depth + 1)
    elif isinstance(data, list):
        items = (dict(enumerate(each)) if isinstance(each, list) else each for each in data)
        records: list[dict[Any, Any]] = [each for each in items if isinstance(each, dict)]
        keys = [key for each in records for key, cell in each.items() if isinstance(cell, str) and cell in nodes]
        label = next((key for key, _ in Counter(keys).most_common(1)), None)
        for record in (each for each in records if isinstance(each.get(label), str)):
            for key, number in record.items():
                heading = key if isinstance(key, str) else title if len(record) == 2 else f"Column {key + 1}"
                if key != label:
                    yield heading, record[label], number
