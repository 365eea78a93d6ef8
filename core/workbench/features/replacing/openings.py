"""What each command seeks, and the replacement that its dialog starts with."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from onnxlens.core.graph.index import GraphNode
from onnxlens.core.patterns.examples import example_for_inserting, example_of, idiom_pattern
from onnxlens.core.patterns.parsing import parse
from onnxlens.core.patterns.searching import idioms_in
from onnxlens.core.patterns.writing import Example, operator_text
from onnxlens.core.progress import Progress
from onnxlens.core.transform.expanding import has_definition
from onnxlens.core.wording import one_line
from onnxlens.core.workbench.context import Workbench
from onnxlens.core.workbench.dialogs import pick
from onnxlens.core.workbench.features.replacing.dialog import Purpose, ReplaceDialog
from onnxlens.core.workbench.features.replacing.matches import LANE, Matches
from onnxlens.core.workbench.features.replacing.showing import MatchDisplay
from onnxlens.core.workbench.requests import Notice

_REPLACE = Purpose("Replace", "Replace", is_retyped=True)
_AFTER = Purpose(
    "Insert after", "Insert", ("After", "Insert"), "Such as y = Clip(y, 0, 6). What read y then reads that."
)
_BEFORE = Purpose(
    "Insert before", "Insert", ("Before", "Insert"), "Such as x = Clip(x, 0, 6). The match then reads that."
)


def _seek(bench: Workbench, write: Callable[[Sequence[GraphNode]], Example], keeps_list: bool = True) -> Example:
    """The selection, unless it only points into the list that is open: then the list goes on, with its ticks."""
    matches, nodes = Matches.of(bench), bench.selection.nodes
    if keeps_list and MatchDisplay.of(bench).is_listed and matches.holds(nodes):
        known = write(matches.found.matches[0].nodes) if matches.found.matches else None
        return known if known and known.pattern == matches.pattern else Example(matches.pattern, "", ())
    if not nodes:
        matches.seek(matches.pattern)
        return Example(matches.pattern, "", ())
    example = write(nodes)
    matches.seek(example.pattern, example.ends, only_example=len(example.ends) > _result_nodes(example))
    return example


def _result_nodes(example: Example) -> int:
    """Of one match. A selection with more has several parts, which a person has chosen one by one."""
    return len({getattr(each, "call", each) for each in parse(example.pattern).results})


def _whole(bench: Workbench) -> Callable[[Sequence[GraphNode]], Example]:
    return partial(example_of, fact_of=bench.document.checker.fact)


def find_similar(bench: Workbench) -> None:
    _seek(bench, _whole(bench), keeps_list=False)
    Matches.of(bench).tick_only(None)
    MatchDisplay.of(bench).open_list()


def replace(bench: Workbench) -> None:
    example = _seek(bench, _whole(bench))
    ReplaceDialog.of(bench).open(_REPLACE, example.replacement)


def _insert(bench: Workbench, after: bool) -> None:
    example = _seek(bench, partial(example_for_inserting, fact_of=bench.document.checker.fact, after=after))
    pattern = parse(example.pattern)
    ends = [name for name, term in pattern.assigned.items() if term in pattern.results]
    name = next(iter(ends if after else pattern.free), "")
    ReplaceDialog.of(bench).open(_AFTER if after else _BEFORE, f"{name} = " * bool(name))


insert_after, insert_before = partial(_insert, after=True), partial(_insert, after=False)


def make_function(bench: Workbench) -> None:
    _seek(bench, _whole(bench))
    ReplaceDialog.of(bench).open(
        Purpose("Make a function", "Make it", names_edit=False), 'function("Block", domain="local")'
    )


def make_custom_operator(bench: Workbench) -> None:
    example = _seek(bench, _whole(bench))
    pattern = parse(example.pattern)
    results = [*(name for name, term in pattern.assigned.items() if term in pattern.results), *example.exposed]
    inputs = [name for name in pattern.free if name.rstrip("0123456789") != "a"]  # those name attributes
    written = f"{', '.join(results)} = " * (len(results) > 1) + f"custom.Plugin({', '.join(inputs)})"
    ReplaceDialog.of(bench).open(Purpose("Make a custom operator", "Make it"), written)


class _Kind(NamedTuple):
    title: str
    pattern: str
    outcome: str


def _candidates(bench: Workbench, is_fusing: bool, progress: Progress) -> dict[_Kind, list[GraphNode]]:
    """What the model has that could be fused or spelled out, each kind with the nodes of all its places."""
    document, kinds = bench.document, dict[_Kind, list[GraphNode]]()
    bench.validation.finish(progress)
    for match, found in idioms_in(document.index, document.checker.fact, progress) if is_fusing else ():
        source, pattern = found.idiom.fuse(found.arguments), idiom_pattern(found)
        if len(match.nodes) > 1:
            calls = parse(source, "replacement").calls if source else ()
            outcome = calls[-1].op_type if calls else f"Nothing: {found.idiom.why_not_fused(found.arguments)}"
            kinds.setdefault(_Kind(pattern.removeprefix("y = "), pattern, outcome), []).append(match.result_nodes[0])
    defined: dict[tuple[str, str], bool] = {}
    for node in () if is_fusing else list(document.index.nodes.values()):
        key = (node.domain, node.op_type)
        if key not in defined:
            defined[key] = bool(node.function) or has_definition(node)
        if defined[key]:
            written = operator_text(node.domain or "ai.onnx", node.op_type)
            outcome = "The body of its function" if node.function else "ONNX's definition"
            kinds.setdefault(_Kind(one_line(node.op_type, 80), f"{written}(...)", outcome), []).append(node)
    return kinds


def _offer_ready(bench: Workbench, is_fusing: bool) -> None:
    """For the selection, or else for something that is chosen from what the model has."""
    title, written = ("Fuse", "fuse()") if is_fusing else ("Spell out", "spell_out()")

    def start(pattern: str) -> None:
        Matches.of(bench).seek(pattern)
        ReplaceDialog.of(bench).open(Purpose(title, title, names_edit=False), written)

    def offer(kinds: dict[_Kind, list[GraphNode]]) -> None:
        listed = [kind for kind, _ in Counter({kind: len(nodes) for kind, nodes in kinds.items()}).most_common()]
        rows = [(kind.title, f"{len(kinds[kind]):,}", kind.outcome) for kind in listed]
        if rows:
            pick(bench, title, ("What", "Times", "Becomes"), rows, lambda row: start(listed[row].pattern))
        else:
            lacking = "idiom of several nodes" if is_fusing else "operator that is defined by others"
            bench.request(Notice(f"The model has no {lacking}."))

    if bench.selection.nodes:
        _seek(bench, _whole(bench))
        ReplaceDialog.of(bench).open(Purpose(title, title, names_edit=False), written)
    else:
        bench.jobs.start(f"{LANE} on offer", "Looking through the model", partial(_candidates, bench, is_fusing), offer)


spell_out, fuse = partial(_offer_ready, is_fusing=False), partial(_offer_ready, is_fusing=True)
