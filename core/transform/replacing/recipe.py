"""Replacing as a transform: find the matches in a draft, plan each, swap them all, and check the result."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from onnxlens.core.check.declared import refreshed
from onnxlens.core.edit.declarations import DECLARING, declare
from onnxlens.core.edit.steps import entries_of
from onnxlens.core.errors import TransformError
from onnxlens.core.graph.index import GraphNode, ModelIndex
from onnxlens.core.graph.tensors import TensorStore
from onnxlens.core.graph.types import type_from_proto
from onnxlens.core.operators.facts import completed
from onnxlens.core.operators.node_inference import Outcome, Usage
from onnxlens.core.patterns.examples import recognise
from onnxlens.core.patterns.match import Arguments, Bound, Match
from onnxlens.core.patterns.parsing import parse
from onnxlens.core.patterns.searching import find_matches
from onnxlens.core.patterns.terms import Expression, PatternError
from onnxlens.core.patterns.vocabulary import require_known
from onnxlens.core.transform.draft import Draft
from onnxlens.core.transform.expanding import has_definition
from onnxlens.core.transform.proposal import Recipe, added_errors
from onnxlens.core.transform.replacing.plan import Plan
from onnxlens.core.transform.replacing.planning import Planner, require_names
from onnxlens.core.transform.replacing.ready import FunctionMaker, Ready, ready_replacement, spell_out_nodes
from onnxlens.core.transform.replacing.swapping import CycleError, Swapper
from onnxlens.core.transform.report import listing
from onnxlens.core.wording import count, one_line, quoted

# A user's function. It is given the draft, and gives a text and further names for one match, or None to leave it.
Chooser = Callable[[Draft, Match], tuple[str, Mapping[str, Bound]] | None]
_LABELS = {"spell_out": "Spell out", "fuse": "Fuse", "function": "Make a function"}


@dataclass(frozen=True)
class Places:
    """Which matches are meant, by the open model's nodes that give their results."""

    only: Sequence[GraphNode] | None = None
    skip: Sequence[GraphNode] = ()
    everywhere: bool = True
    where: Callable[[Draft, Match], object] | None = None


def places_of(chosen: Sequence[Match], usual: Sequence[Match]) -> Places:
    """The shortest way to name these matches, given those that a search finds by itself."""
    wanted, found = ({match.result_nodes for match in each} for each in (chosen, usual))
    if wanted <= found and len(found - wanted) < len(wanted):
        return Places(skip=[match.result_nodes[0] for match in usual if match.result_nodes not in wanted])
    return Places(only=[node for match in chosen for node in match.result_nodes])


def replacing(pattern: str, replacement: str | Chooser, places: Places | None = None, label: str = "") -> Recipe:
    """Raises PatternError for what is wrong with the texts themselves."""
    sought, places, ready = parse(pattern), places or Places(), None
    if isinstance(replacement, str):
        written = parse(replacement, "replacement")
        if (ready := ready_replacement(written)) is None:
            require_names(written, sought)
    label = label or (_LABELS[ready.kind] if ready else "Replace")

    def work(draft: Draft) -> None:
        _Replacing(draft, sought, replacement, places).run()

    def trial(draft: Draft, original: ModelIndex, inputs: object) -> None:
        if any(scope.owner for scope in draft.index.scopes.values()):
            draft.note("What lies in a branch or a loop that these inputs did not enter was not compared.")

    if not isinstance(replacement, str) or places.where:
        # A script cannot hold a function, and so gets the steps.
        return Recipe(label, work, "", exact=ready is not None, trial=trial, may_only_sort=False)
    script, nodes = "onnxlens.replace(model, {}, {}", list[GraphNode]()
    for keyword, given in (("only", places.only), ("skip", places.skip or None)):
        if given is not None:
            script += f", {keyword}=[{', '.join(['{}'] * len(given))}]"
            nodes += given
    script += ")" if places.everywhere else ", everywhere=False)"
    return Recipe(
        label, work, script, (pattern, replacement, *nodes), exact=ready is not None, trial=trial, may_only_sort=False
    )


def plan_for(
    match: Match,
    replacement: Expression,
    store: TensorStore,
    outcomes: dict[Usage, Outcome],
    more: Mapping[str, Bound] | None = None,
) -> Plan:
    """A mistake names the match at which it shows."""
    try:
        return Planner(match, store, outcomes).plan(replacement, more)
    except PatternError as error:
        raise _at(match, replacement.error(error.reason, error.span)) from None


def _at(match: Match, error: PatternError) -> PatternError:
    placed = PatternError(
        f"{error.reason} This is at {match.nodes[-1].describe()}.", error.text, error.span, error.role
    )
    placed.nodes = [match.nodes[-1]]
    return placed


class _Replacing:
    def __init__(self, draft: Draft, pattern: Expression, replacement: str | Chooser, places: Places) -> None:
        self._draft, self._pattern, self._replacement, self._places = draft, pattern, replacement, places
        self._outcomes: dict[Usage, Outcome] = {}
        self._left: Counter[str] = Counter()  # matches, by why they stay as they are

    def run(self) -> None:
        draft, errors = self._draft, self._draft.errors()
        written = parse(self._replacement, "replacement") if isinstance(self._replacement, str) else None
        ready = ready_replacement(written) if written else None
        if written and not ready:
            require_known(written, draft.index)
        matches = self._matches()
        if not matches:
            is_limited = self._places.only is not None or self._places.skip or self._places.where
            draft.note("No match is among those that were chosen." if is_limited else "The pattern matches nothing.")
            return
        draft.checker.take_replaced()
        done = self._apply_ready(ready, matches) if ready else self._swap([(m, *self._plan(m)) for m in matches])
        draft.changes["Matches replaced"] += done
        for reason, number in self._left.items():
            if not done:
                raise TransformError(f"Nothing was changed: {reason}.", [match.nodes[-1] for match in matches])
            draft.note(f"{count(number, 'match stays', 'matches stay')}: {reason}.")
        if not done:
            draft.note(f"The replacement leaves the {count(len(matches), 'match', 'matches')} as before.")
        _follow_types(draft)
        if written and (new := added_errors(errors, draft.errors())):
            reason = listing("What it gives does not fit what reads it:", [each.message for each in new])
            error = written.error(reason, written.results[-1].span)
            error.nodes = [each.node for each in new if each.node]
            raise error

    def _matches(self) -> list[Match]:
        draft, places = self._draft, self._places
        only = None if places.only is None else {draft.twins[node] for node in places.only}
        skipped = {draft.twins[node] for node in places.skip}
        found = find_matches(
            draft.index,
            self._pattern,
            draft.latest_fact,
            draft.progress,
            only=only,
            accept=lambda match: places.where is None or places.where(draft, match),
        )
        kept = [match for match in found if skipped.isdisjoint(match.nodes)]
        return kept if places.everywhere else kept[:1]

    def _plan(self, match: Match) -> tuple[Plan, Expression | None]:
        draft, replacement = self._draft, self._replacement
        draft.progress.check()
        chosen = (replacement, {}) if isinstance(replacement, str) else replacement(draft, match)
        if chosen is None:
            return Plan(), None
        written = parse(chosen[0], "replacement")
        if not isinstance(replacement, str):
            require_names(written, self._pattern, list(chosen[1]))
            require_known(written, draft.index)
        return plan_for(match, written, draft.store, self._outcomes, chosen[1]), written

    def _swap(self, plans: Sequence[tuple[Match, Plan, Expression | None]]) -> int:
        draft, swapper, done = self._draft, Swapper(self._draft), 0
        for position, (match, plan, written) in enumerate(plans):
            draft.progress.report(position, len(plans))
            try:
                done += bool(plan.results or plan.fed) and swapper.swap(match, plan)
            except CycleError as error:
                raise _at(match, written.error(str(error), written.results[-1].span)) if written else error from None
            for note in plan.notes:
                draft.note(note)
        if done:
            swapper.finish()
        return done

    def _apply_ready(self, ready: Ready, matches: list[Match]) -> int:
        draft = self._draft
        if ready.kind == "function":
            maker = FunctionMaker(draft, ready.name, ready.domain)
            plans = [(match, maker.plan(match), None) for match in matches]
            maker.finish()
            return self._swap(plans)
        plans, others = [], []
        for match in matches:
            if (found := recognise(match)) is None:
                others.append(match)
            elif source := (found.idiom.fuse if ready.kind == "fuse" else found.idiom.define)(found.arguments):
                plans.append((match, self._plan_idiom(match, source, found.arguments), None))
                draft.note(found.idiom.caveat(found.arguments) if ready.kind == "fuse" else "")
            else:
                self._left[found.idiom.why_not_fused(found.arguments)] += 1
        done = self._swap(plans)
        for match in others:
            if ready.kind == "fuse":
                self._left["the matched nodes are no idiom"] += 1
            elif spell_out_nodes(draft, match.nodes):
                done += 1
            else:
                self._left[_why_not_spelled_out(match.nodes[-1])] += 1
        return done

    def _plan_idiom(self, match: Match, source: str, arguments: Arguments) -> Plan:
        try:
            return Planner(match, self._draft.store, self._outcomes).plan_idiom(source, arguments)
        except PatternError as error:  # its text is ours, and would only puzzle
            raise TransformError(f"At {match.nodes[-1].describe()}: {error.reason}", [match.nodes[-1]]) from None


def _why_not_spelled_out(node: GraphNode) -> str:
    name = one_line(node.op_type, 60)
    if has_definition(node):
        return f"the definition of {name} depends on types or attributes that are not known here"
    return f"ONNX does not define {name} by other operators at opset {node.scope.opset(node.domain)}"


def _follow_types(draft: Draft) -> None:
    """Bring up to date the declarations of the values whose types the replacement has changed."""
    main = draft.index.main
    # A declaration stands in for what cannot be inferred, so changing one may change more.
    for _ in range(len(draft.index.nodes)):
        draft.infer()
        revision = draft.index.revision
        for (scope, name), before in draft.checker.take_replaced().items():
            now = draft.checker.inferred(scope, name) if scope.alive else None
            if now is None or now.doubtful or (before and before.type == now.type):
                continue
            for field in DECLARING:
                entry = entries_of(scope, field).get(name)
                if entry is None or isinstance(entry, str) or (scope is main and field == "input"):
                    continue
                old = type_from_proto(entry.type)
                new = refreshed(old, now.type, before.type if before else None)
                new = completed(completed(new, now.type), old) if field == "output" else new
                declare(draft, scope, field, name, new)
                if scope is main and field == "output" and new != old:
                    draft.note(f"The output {quoted(name)} is now {new}, and was {old}.")
        if draft.index.revision == revision:
            return
