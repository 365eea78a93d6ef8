"""The same model with fewer nodes."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable

import numpy as np

from onnxlens.core.document.model import Model
from onnxlens.core.edit.dead_code import (
    drop_stale_entries,
    remove_dead_nodes,
    remove_unused_functions,
    remove_unused_initializers,
)
from onnxlens.core.edit.declarations import add_shapes
from onnxlens.core.edit.guards import require_integer
from onnxlens.core.edit.weights import fix_defaults
from onnxlens.core.graph.constants import defaulted_inputs
from onnxlens.core.graph.traversal import fed_inputs
from onnxlens.core.progress import Progress
from onnxlens.core.transform.draft import Draft
from onnxlens.core.transform.inlining import inline_functions
from onnxlens.core.transform.passes.context import PassContext, known_names, pass_context
from onnxlens.core.transform.passes.folding import fold_constants, take_branches
from onnxlens.core.transform.passes.fusions import FUSIONS, TANH_GELU
from onnxlens.core.transform.passes.layouts import LAYOUTS
from onnxlens.core.transform.passes.matching import Patterns
from onnxlens.core.transform.passes.noops import NOOPS
from onnxlens.core.transform.passes.repeats import merge_common_nodes, merge_duplicate_constants
from onnxlens.core.transform.proposal import Proposal, Recipe, Verify
from onnxlens.core.transform.report import Report, TransformError, some
from onnxlens.core.wording import count, quoted

PASSES = {  # each with a label, and what it does
    "constants": ("Constants", "Compute ahead what does not depend on the inputs"),
    "branches": ("Branches", "Replace an If whose condition is constant"),
    "noops": ("No-ops", "Remove nodes that change nothing"),
    "patterns": ("Patterns", "Fuse Conv with BatchNormalization, Gemm, Gelu and more"),
    "common": ("Repeats", "Merge nodes that compute the same"),
    "duplicates": ("Duplicates", "Store equal weights once"),
    "dead": ("Unused", "Remove what no output needs"),
    "tanh_gelu": ("Tanh Gelu", "Fuse the tanh form of Gelu too, which then rounds differently"),
    "functions": ("Functions", "Inline every call"),
    "defaults": ("Defaults", "Make constants of inputs that have an initializer"),
    "shapes": ("Shapes", "Write the inferred shapes into the file"),
}
_REPEATED: dict[str, Callable[[PassContext], None]] = {  # in the order in which each helps the next
    "branches": take_branches,
    "constants": fold_constants,
    "noops": NOOPS.apply,
    "patterns": Patterns(FUSIONS, LAYOUTS).apply,
    "tanh_gelu": TANH_GELU.apply,
    "duplicates": merge_duplicate_constants,
    "common": merge_common_nodes,
    "dead": lambda context: _remove_dead(context.draft),
}
USUAL_PASSES = tuple(name for name in PASSES if name in _REPEATED and name != "tanh_gelu")
MAX_GROWTH = 256 * 1024
_MOST_ROUNDS = 1000


def simplify(
    model: Model,
    *,
    passes: Iterable[str] | None = None,
    add: Iterable[str] = (),
    skip: Iterable[str] = (),
    max_growth: int = MAX_GROWTH,
    verify: Verify = False,
    progress: Progress | None = None,
) -> Report:
    """Simplify until nothing more changes, as one undo step. The inputs and outputs stay as they are.

    The usual `passes` are constants, branches, noops, patterns, common, duplicates and dead; `add` may name tanh_gelu,
    functions, defaults and shapes. Nodes are always sorted. No one folded node adds more than `max_growth` bytes. With
    `verify`, True or some inputs, the model is run before and after, and a different result is refused.
    """
    recipe = simplifying(choose_passes(passes, add, skip), max_growth)
    return Proposal(model, [recipe], verify, progress).commit()


def choose_passes(passes: Iterable[str] | None, add: Iterable[str], skip: Iterable[str]) -> list[str]:
    base, more, less = (
        [names] if isinstance(names, str) else list(names)
        for names in (USUAL_PASSES if passes is None else passes, add, skip)
    )
    if unknown := [name for name in (*base, *more, *less) if name not in PASSES]:
        raise TransformError(f"There is no pass {quoted(str(unknown[0]))}. The passes are {', '.join(PASSES)}.")
    return [name for name in PASSES if name in (*base, *more) and name not in less]


def simplifying(passes: Iterable[str] = USUAL_PASSES, max_growth: int = MAX_GROWTH) -> Recipe:
    chosen, limit = choose_passes(passes, (), ()), require_integer(max_growth, "max_growth")
    options: dict[str, object] = {} if tuple(chosen) == USUAL_PASSES else {"passes": chosen}
    options |= {} if limit == MAX_GROWTH else {"max_growth": limit}
    return Recipe(
        "Simplify", lambda draft: _simplify(draft, chosen, limit), "onnxlens.simplify(model{:keywords})", (options,)
    )


def _simplify(draft: Draft, passes: list[str], max_growth: int) -> None:
    if "functions" in passes:
        inline_functions(draft)
    if defaults := defaulted_inputs(draft.index.main):
        if "defaults" in passes:
            fix_defaults(draft, draft.index.main)
            draft.changes["Inputs fixed to their defaults"] += len(defaults)
        elif "constants" in passes:
            inputs = count(len(defaults), "initializer is also an input", "initializers are also inputs")
            draft.note(f"{inputs}, and so not constant. The pass 'defaults' fixes them, which allows more folding.")
    with pass_context(draft, max_growth) as context, np.errstate(all="ignore"):
        _repeat(context, [work for name, work in _REPEATED.items() if name in passes])
    drop_stale_entries(draft)
    if any(draft.changes.values()) and not {"constants", "branches", "noops", "patterns", "common"}.isdisjoint(passes):
        _note_assumptions(draft)
    if "shapes" in passes:
        draft.infer()
        before = sum(len(scope.value_info) for scope in draft.scopes())
        add_shapes(draft)
        draft.changes["Shapes written"] += sum(len(scope.value_info) for scope in draft.scopes()) - before


def _remove_dead(draft: Draft) -> None:
    for scope in reversed(list(draft.scopes())):  # what a subgraph stops reading may die too
        draft.changes["Unused nodes removed"] += remove_dead_nodes(draft, scope)
        draft.changes["Unused initializers removed"] += remove_unused_initializers(draft, scope, keep_defaults=True)
    draft.changes["Unused functions removed"] += remove_unused_functions(draft)


def _note_assumptions(draft: Draft) -> None:
    """What the passes took from the file's declarations, which a run does not check."""
    main = draft.index.main
    uses = Counter(dim for name in fed_inputs(main) for dim in known_names(main.declared_type(name)))
    if shared := [quoted(dim) for dim, inputs in uses.items() if inputs > 1]:
        draft.note(f"Sizes that several inputs call by one name were taken to be equal: {some(shared, 6)}.")
    draft.infer()
    trusted = [
        quoted(name)
        for scope in main.walk()
        for name in scope.value_info
        if name in scope.consumers and name in scope.producers and draft.type_of(scope, name).shape is not None
        if (inferred := draft.checker.inferred(scope, name)) and inferred.type.shape is None
    ]
    if trusted:
        draft.note(f"Shapes that cannot be inferred were taken as the file declares them: {some(trusted)}.")


def _repeat(context: PassContext, passes: list[Callable[[PassContext], None]]) -> None:
    draft, done = context.draft, itertools.count()
    for number in range(_MOST_ROUNDS):
        draft.infer()
        revision = draft.index.revision
        for work in passes:
            draft.progress.report(next(done), len(passes) * max(4, number + 2))  # most models settle in four rounds
            work(context)
        if draft.index.revision == revision:
            return
    draft.note(f"It stopped after {_MOST_ROUNDS:,} rounds, and simplifying again may do more.")
