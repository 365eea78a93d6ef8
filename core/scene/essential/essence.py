"""One graph's blocks with its idioms gathered and its preparing nodes tucked away.

A block's content is worked out when it is first asked for, so a picture costs only what it shows.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from onnxlens.core.blocks.hierarchy import Block, Condensed, Hierarchy, Item
from onnxlens.core.errors import Error
from onnxlens.core.graph.index import GraphNode
from onnxlens.core.operators.record import Trait, has_trait
from onnxlens.core.patterns.idioms import IDIOMS
from onnxlens.core.patterns.match import Match
from onnxlens.core.patterns.matcher import Matcher
from onnxlens.core.patterns.operands import FactOf, Operands
from onnxlens.core.patterns.parsing import parse
from onnxlens.core.scene.essential.parameters import Parameters
from onnxlens.core.scene.essential.tucking import holders

_LARGEST_IDIOM = 80  # nodes of a block that is asked whether it ends one
_PAIR = """q = (QuantizeLinear | com.microsoft.QuantizeLinear)(x, const(scale), const(zero) | None)
(DequantizeLinear | com.microsoft.DequantizeLinear)(q, scale, zero | None)"""


class _Level(NamedTuple):
    items: list[Item]
    gathered: dict[Item, Condensed]  # by the items of the plain view that they take the place of


class Essence:
    """It answers as a Hierarchy does."""

    def __init__(self, hierarchy: Hierarchy, fact_of: FactOf, facts: int, dimensions: frozenset[str]) -> None:
        self.hierarchy, self.scope, self.captions = hierarchy, hierarchy.scope, hierarchy.captions
        self.facts = facts  # the checker's revision of those that it follows from
        self.holders = holders(hierarchy, fact_of)
        self.held: dict[GraphNode, list[GraphNode]] = {}
        for node, holder in self.holders.items():
            self.held.setdefault(holder, []).append(node)
        self.operands = Operands(fact_of)
        self.parameters = Parameters(self.scope, self.operands, self.holders, dimensions)
        self._levels: dict[Block | None, _Level] = {}
        self._former: dict[Block | None, _Level] = {}

    def items(self, block: Block | None) -> list[Item]:
        return block.children if isinstance(block, Condensed) else self._level(block).items

    def drawn_as(self, node: GraphNode) -> list[GraphNode]:
        """The nodes whose boxes show this one, once all that holds them is open."""
        return list(self.scope.consumers.get(node.outputs[0], ())) if node in self.hierarchy.inlined else [node]

    def around(self, item: Item) -> list[Block]:
        """The blocks that hold an item, innermost first."""
        plain = item.children[-1] if isinstance(item, Condensed) else item
        plain = self.holders.get(plain, plain) if isinstance(plain, GraphNode) else plain
        chain = [plain, *self.hierarchy.around(plain)]
        for depth in reversed(range(len(chain))):
            above = [each for each in chain[depth + 1 :] if isinstance(each, Block)]
            if own := self._level(next(iter(above), None)).gathered.get(chain[depth]):
                return [own, *above] if own != item and (isinstance(plain, Block) or plain in own.nodes) else above
        return self.hierarchy.around(plain)

    def current(self, block: Condensed) -> Condensed | None:
        """What has taken the place of one from an earlier picture."""
        last = block.children[-1]
        return next((each for each in self.around(last)[:1] if isinstance(each, Condensed) and each == block), None)

    def forget(self, nodes: Iterable[GraphNode]) -> None:
        """After an edit that has changed no wiring and no type."""
        for node in nodes:
            for block in (None, *self.hierarchy.around(self.holders.get(node, node))):
                if level := self._levels.pop(block, None):
                    self._former.setdefault(block, level)

    def has_changed(self) -> bool:
        """Whether an idiom that was asked for has since come, gone or got other parameters."""

        def looks(level: _Level) -> list[object]:
            return [(each.key, each.title, each.nodes, each.rows) for each in level.gathered.values()]

        former, self._former = self._former, {}
        return any(looks(level) != looks(self._level(block)) for block, level in former.items())

    def _level(self, block: Block | None) -> _Level:
        if (found := self._levels.get(block)) is None:
            found = self._levels[block] = self._condense(block.children if block else self.hierarchy.children)
        return found

    def _drawn(self, item: Item) -> Iterator[GraphNode]:
        """From the last to the first."""
        return (
            each for each in (reversed(item.nodes) if isinstance(item, Block) else [item]) if each not in self.holders
        )

    def _condense(self, children: list[Item]) -> _Level:
        """An idiom is gathered if it is made of whole items of this level. It takes the place of the last."""
        small = [each for each in children if not isinstance(each, Block) or len(each.nodes) <= _LARGEST_IDIOM]
        free = {node: item for item in small for node in self._drawn(item)}
        items, gathered = list[Item](), dict[Item, Condensed]()
        for item in reversed(children):
            if item in gathered or (last := next(self._drawn(item), None)) is None:
                continue
            if last not in free or (found := self._gather(last, free)) is None:
                items.append(item)
                continue
            gathered |= {free.pop(node): found for node in found.nodes if node in free}
            items += [found, *(node for node in self._drawn(item) if free.pop(node, None))]
        return _Level(items[::-1], gathered)

    def _gather(self, last: GraphNode, free: dict[GraphNode, Item]) -> Condensed | None:
        matcher, key = Matcher(self.operands), f"i{last.id}"
        try:
            for match in matcher.matches(parse(_PAIR), last) if has_trait(last, Trait.QUANTISER) else ():
                if match.has("zero") == any(last.inputs[2:]) and (drawn := self._whole(match, free)):
                    title, rows = self.parameters.of_pair(match)
                    return Condensed(key, title, "pair", [*drawn], drawn, rows=rows, source=match["x"])
            for idiom in IDIOMS:
                for match, given in matcher.readings(idiom, last):
                    if drawn := self._whole(match, free):
                        found = Condensed(key, idiom.name, "idiom", [*drawn], [*match.nodes])
                        found.rows = self.parameters.of_idiom(idiom, given, last)
                        found.category, found.summary = idiom.category, idiom.summary
                        if free[drawn[0]] is (whole := free[last]) and isinstance(whole, Block):
                            found.module, found.module_key = whole.title * (whole.kind == "module"), whole.key
                        found.source = given[idiom.inputs[0]]
                        return found
        except Error:  # a weight that cannot be read, say, which the check reports
            return None
        return None

    def _whole(self, match: Match, free: dict[GraphNode, Item]) -> list[GraphNode]:
        """The match's nodes that have boxes, if one card can stand for them: only its result is seen outside it."""
        scope, drawn = self.scope, [node for node in match.nodes if node not in self.holders]
        if len(drawn) < 2 or not all(node in free for node in drawn):
            return []
        items = {free[node] for node in drawn}
        others = {node for item in items for node in self._drawn(item)}.difference(drawn)
        # A module may begin with a Cast that changes nothing. That is then drawn before the card.
        if others and (len(items) > 1 or not all(map(self.operands.passes_on, others))):
            return []
        inner = [name for node in drawn for name in node.outputs if name and name not in match.results]
        readers = (reader for name in inner for reader in scope.consumers.get(name, ()))
        is_seen = any(name in scope.outputs for name in inner) or any(
            each not in drawn and each not in self.holders for each in readers
        )
        return [] if is_seen or drawn[-1] not in match.result_nodes else drawn
