"""The PyTorch modules that a graph's nodes came from, by the paths that `named_modules` gives them."""

import re
from collections.abc import Iterable

from onnxlens.core.analysis.numerics.flow import Flow
from onnxlens.core.blocks.origins import scope_path
from onnxlens.core.graph.index import GraphNode
from onnxlens.core.operators.record import Trait, has_trait

Path = tuple[str, ...]  # each part is a name with the numbers behind it, such as 'layers.3'
_PART = re.compile(r"[^.]+(?:\.\d+(?=\.|$))*")
_REPEATED = re.compile(r"_\d+$")
_DEEPEST_WRAPPER = 3


def _parts(dotted: str) -> Path:
    return tuple(_PART.findall(dotted))


def _paths_around(node: GraphNode) -> list[Path]:
    """The outermost first. The TorchScript exporter repeats a container's name, as in '/layer1/layer1.0'."""
    paths, names = [], list[str]()
    for name in scope_path(node):
        is_item = names and name.startswith(f"{names[-1]}.") and name[len(names[-1]) + 1 :].replace(".", "").isdigit()
        names = [*(names[:-1] if is_item else names), name]
        paths.append(_parts(".".join(names)))
    return paths


def _is_within(short: Path, long: Path) -> bool:
    """Whether one is the other with some containers left out, as those are that are never called."""
    rest = iter(long)
    return all(part in rest for part in short)


class Modules:
    """It needs the index's lock."""

    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self._nodes: dict[Path, list[GraphNode]] = {}
        for node in flow.nodes:
            if not has_trait(node, Trait.QUANTISER):
                for path in _paths_around(node):
                    self._nodes.setdefault(path, []).append(node)

    @property
    def paths(self) -> list[str]:
        """A module comes before those inside it."""
        return [".".join(path) for path in self._nodes]

    def find(self, paths: Iterable[str]) -> dict[str, list[GraphNode]]:
        """The nodes of each of these modules that has any. Either side may have a wrapper around it."""
        wanted = {_parts(path): path for path in paths if path}
        wrappers = [(), *(path for path in self._nodes if len(path) <= _DEEPEST_WRAPPER)]
        tails = {path[start:] for path in wanted for start in range(len(path))}
        shared = dict.fromkeys(wrappers, 0)
        for path in self._nodes:
            for depth in range(min(len(path), _DEEPEST_WRAPPER + 1)):
                if path[:depth] in shared:
                    shared[path[:depth]] += (path[depth:] in wanted) + (path[depth:] in tails)
        return self._find_under(max(shared, key=shared.__getitem__), wanted)

    def _find_under(self, wrapper: Path, wanted: dict[Path, str]) -> dict[str, list[GraphNode]]:
        by_end: dict[str, list[Path]] = {}
        for path in wanted:
            by_end.setdefault(path[-1] if path else "", []).append(path)
        inner = {
            path[len(wrapper) :]: nodes
            for path, nodes in self._nodes.items()
            if path[: len(wrapper)] == wrapper and path != wrapper
        }

        def meant_by(path: Path) -> Path | None:
            if path in wanted:
                return path
            longer = [each for each in by_end.get(path[-1], ()) if each not in inner and _is_within(path, each)]
            shortest = [each for each in longer if len(each) == min(map(len, longer))]
            return shortest[0] if len(shortest) == 1 else None

        found: dict[str, list[GraphNode]] = {}
        for path, nodes in inner.items():
            first_call = (*path[:-1], _REPEATED.sub("", path[-1]))  # the second call of 'relu' is named 'relu_1'
            if meant := meant_by(path) or (meant_by(first_call) if first_call in inner else None):
                found.setdefault(wanted[meant], []).extend(nodes)
        return found

    def exits(self, nodes: list[GraphNode]) -> list[str]:
        """The values that leave a module, as their readers see them."""
        flow, inside = self._flow, set(nodes)
        outputs = {flow.source(name) for name in flow.scope.outputs}
        return [
            flow.after_round_trip(name) or name
            for node in nodes
            for name in node.outputs
            if name and (name in outputs or not inside.issuperset(flow.users(name)))
        ]

    def entries(self, nodes: list[GraphNode]) -> list[str]:
        """The values that other nodes compute for a module."""
        flow, inside = self._flow, set(nodes)
        read = dict.fromkeys(name for node in nodes for name in node.reads if name in flow.varying)
        return [name for name in read if (maker := flow.maker(name)) and maker not in inside]
