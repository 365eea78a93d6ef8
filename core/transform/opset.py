"""Converting a model to another opset."""

from collections.abc import Iterable, Iterator

from onnxlens.core.check.findings import Finding, sentence
from onnxlens.core.document.model import Model
from onnxlens.core.edit.dead_code import drop_stale_entries
from onnxlens.core.edit.declarations import drop_entries
from onnxlens.core.edit.guards import require_integer, require_text
from onnxlens.core.edit.header import set_opset
from onnxlens.core.edit.setting import set_field
from onnxlens.core.errors import EditError
from onnxlens.core.graph.elements import element_name
from onnxlens.core.graph.index import GraphNode, Scope
from onnxlens.core.graph.protos import FIRST_IR_OF_ELEMENT, lowest_ir_version
from onnxlens.core.graph.tensor_fields import tensors_in
from onnxlens.core.graph.text import canonical_domain, text
from onnxlens.core.graph.traversal import nodes_within
from onnxlens.core.graph.types import ValueType
from onnxlens.core.operators import choices
from onnxlens.core.operators.node_view import ConflictError, GraphNodeView, UndecidedError
from onnxlens.core.operators.opset_rewriter import (
    STANDARD_OPSET,
    BlockedError,
    OpsetRewriter,
    downgrade,
    expand_if,
    expansion,
    upgrade,
    widen_types,
)
from onnxlens.core.operators.record import Trait, has_trait, operator_of
from onnxlens.core.operators.schema import Schema, parameter_at, parameter_label
from onnxlens.core.operators.schemas import newest_opset, schemas
from onnxlens.core.progress import Progress
from onnxlens.core.transform.draft import Draft
from onnxlens.core.transform.draft_rewriter import DraftRewriter
from onnxlens.core.transform.expanding import expand
from onnxlens.core.transform.proposal import Proposal, Recipe, Verify
from onnxlens.core.transform.report import Report, TransformError, listing
from onnxlens.core.wording import count, one_line

OLDEST = 7  # ONNX Runtime's, and the first with NumPy's broadcasting
# Errors that leave a node's meaning open. Others, such as a type that came later, may be what the conversion is for.
_UNREADABLE = (
    *("attribute-missing", "attribute-type", "attribute-value", "attribute-malformed"),
    *("input-count", "output-count", "shape-conflict"),
)


def convert_opset(
    model: Model,
    opset: int,
    *,
    domain: str = "",
    lower_ir: bool = False,
    verify: Verify = False,
    progress: Progress | None = None,
) -> Report:
    """Convert every node, in subgraphs and functions too, up or down to this opset of `domain`, as one undo step.

    The IR version rises if the opset needs it, and with `lower_ir` falls as far as the model allows, which old
    runtimes need. A TransformError lists the nodes that cannot be converted.
    """
    return Proposal(model, [converting_opset(opset, domain, lower_ir)], verify, progress).commit()


def converting_opset(opset: int, domain: str = "", lower_ir: bool = False) -> Recipe:
    domain = canonical_domain(require_text(domain, "A domain"))
    opset = require_integer(opset, "The opset", 1 if domain else OLDEST, newest_opset(domain) or 2**31 - 1)

    def work(draft: Draft) -> None:
        is_down = opset < draft.index.opsets.get(domain, 0)
        move_to_opset(draft, opset, domain)
        if lower_ir or is_down:
            _lower_ir_version(draft, lower_ir)

    options = ({"domain": domain} if domain else {}) | ({"lower_ir": True} if lower_ir else {})
    return Recipe(
        f"Convert to opset {opset}" + f" of {domain}" * bool(domain),
        work,
        "onnxlens.convert_opset(model, {}{:keywords})",
        (opset, options),
    )


def move_to_opset(draft: Draft, target: int, domain: str = "") -> None:
    starts = {root: start for root in draft.index.roots if (start := root.opset(domain)) not in (None, target)}
    if not starts:
        return
    if (newest := newest_opset(domain)) and (highest := max(start or 0 for start in starts.values())) > newest:
        raise TransformError(f"The model has opset {highest}, and the installed onnx knows none past {newest}.")
    if newest and (lowest := min(start or 0 for start in starts.values())) < 1:
        raise TransformError(f"The model has opset {lowest}, which is not a version. Set the one it was written for.")
    if errors := [each for each in draft.errors() if _is_in_the_way(each, domain, target)]:
        heading = f"Opset {target} needs these errors fixed first:"
        raise TransformError(listing(heading, [each.message for each in errors]), [each.node for each in errors])
    while expanded := [n for n in _nodes(starts, domain) if _is_too_new(draft, n, target) and expand(draft, n)]:
        draft.changes["Newer operators spelled out"] += len(expanded)
        draft.infer()
    nodes, blocked = _nodes(starts, domain), dict[GraphNode, str]()
    scans = [node for node in reversed(nodes) if node.op_type == "Scan"]  # last, as a rule may copy the finished body
    for done, node in enumerate([node for node in nodes if node.op_type != "Scan"] + scans):
        draft.progress.report(done, len(nodes))
        revision, origin = draft.index.revision, draft.origin_of(node)
        subject = origin.describe() + f" needs {node.op_type}" * (origin is not node)  # before a rule renames it
        try:
            _carry(draft, node, starts[node.scope.root] or target, target)
        except (BlockedError, UndecidedError, ConflictError) as reason:
            blocked.setdefault(origin, sentence(f"{subject}: {str(reason).rstrip('.')}."))
        except (ValueError, IndexError, EditError):  # rules count on a node that can run
            blocked.setdefault(origin, sentence(f"{subject}: its inputs and attributes do not fit each other."))
        draft.changes["Nodes rewritten"] += draft.index.revision != revision
    if blocked:
        heading = f"{count(len(blocked), 'node')} cannot be converted to opset {target}, so nothing was changed:"
        raise TransformError(listing(heading, list(blocked.values())), list(blocked))
    if (start := starts.get(draft.index.main)) is not None:
        draft.note(f"The opset{f' of {domain}' * bool(domain)} went from {start} to {target}.")
    for root in starts:
        set_opset(draft, domain, target, root)
    drop_stale_entries(draft)
    if target > (start or target):
        raise_ir_version(draft, lowest_ir_version(draft.index.proto.opset_import))


def raise_ir_version(draft: Draft, least: int) -> None:
    old, main = draft.index.proto.ir_version, draft.index.main
    if old >= least:
        return
    if old < 4 <= least:  # from here on, an initializer that is listed as an input is only a default
        drop_entries(draft, main, "input", *set(main.initializers))
    set_field(draft, draft.index, "ir_version", least)
    draft.note(f"The IR version went from {old} to {least}.")


def _lower_ir_version(draft: Draft, is_wanted: bool) -> None:
    old, (least, cause) = draft.index.proto.ir_version, max(_ir_needs(draft), key=lambda need: need[0])
    if least < old and is_wanted:
        set_field(draft, draft.index, "ir_version", least)
        draft.note(f"The IR version went from {old} to {least}, the lowest that has {cause}.")
    elif least < old:
        stays = f"The IR version stays {old}, so runtimes from before that version will refuse the file."
        draft.note(f"{stays} The model needs only {least}, and the option to lower the IR version sets that.")
    elif is_wanted:
        draft.note(f"The IR version stays {old}, the lowest that has {cause}.")


def _ir_needs(draft: Draft) -> Iterator[tuple[int, str]]:
    """The IR version that brought each thing that the model uses. Older readers skip metadata."""
    proto = draft.index.proto
    draft.infer()
    yield (
        lowest_ir_version([*proto.opset_import, *(each for f in proto.functions for each in f.opset_import)]),
        "its opsets",
    )
    yield 4, "initializers that are not inputs"
    for function in proto.functions:
        yield 8, "local functions"
        yield 9 * bool(function.attribute_proto), "defaults for a function's attributes"
        yield 10 * bool(function.overload), "overloaded functions"
    yield 11 * bool(proto.configuration), "device configurations"
    for tensor in tensors_in(proto):
        yield FIRST_IR_OF_ELEMENT.get(tensor.data_type, 0), element_name(tensor.data_type)
    for scope in draft.scopes():
        yield 5 * bool(getattr(scope.proto, "quantization_annotation", ())), "quantisation annotations"
        yield 6 * bool(scope.sparse_initializers), "sparse initializers"
        for name in (*scope.inputs, *scope.producers):
            found: ValueType | None = draft.type_of(scope, name)
            while found:
                yield 8 * (found.kind in ("optional", "sparse_tensor")), "optional and sparse values"
                yield FIRST_IR_OF_ELEMENT.get(found.element, 0), element_name(found.element)
                found = found.inner


def _nodes(roots: Iterable[Scope], domain: str) -> list[GraphNode]:
    return [node for node in nodes_within(*roots) if node.domain == domain and not node.function]


def _is_in_the_way(error: Finding, domain: str, target: int) -> bool:
    """Whether it is in a node that has to be understood, to be rewritten."""
    node = error.node
    if node is None or node.domain != domain or node.function:
        return False
    if _is_lacking(node, target):
        return error.code in (*_UNREADABLE, "type-constraint")
    start = node.scope.opset(domain) or target
    rules, borders = upgrade if target > start else downgrade, range(min(start, target) + 1, max(start, target) + 1)
    return error.code in _UNREADABLE and not domain and any(rules.all(operator_of(node), border) for border in borders)


def _is_lacking(node: GraphNode, target: int) -> bool:
    """Whether ONNX has the operator at the node's opset, and under none of its names at the target."""
    if target >= (node.scope.opset(node.domain) or 0):
        return False
    versions = (schemas.find(name, node.domain, target) for name in (node.op_type, operator_of(node).former_name))
    return not any(each and each.source == "onnx" and not each.deprecated for each in versions)


def _is_too_new(draft: Draft, node: GraphNode, target: int) -> bool:
    """Whether the target lacks the operator, or a feature of it that only spelling it out can give."""
    borders = range(target + 1, (node.scope.opset(node.domain) or 0) + 1) if newest_opset(node.domain) else ()
    tests = (test for border in borders for test in expand_if.all(operator_of(node), border))
    try:
        return _is_lacking(node, target) or any(test(GraphNodeView(node, draft.fact)) for test in tests)
    except (UndecidedError, ConflictError):
        return False


def _stages(node: GraphNode, start: int, target: int) -> list[int]:
    """The opsets that a node leaves on its way, lowest first. Outside ONNX's own domains a version may be any size."""
    low, high = sorted((start, target))
    borders: Iterable[int] = range(low + 1, high + 1)
    if not newest_opset(node.domain):
        borders = (each.since_version for each in schemas.versions(node.op_type, node.domain))
    return [border - (target > start) for border in borders if low < border <= high]


def _carry(draft: Draft, node: GraphNode, start: int, target: int) -> None:
    if has_trait(node, Trait.EXPERIMENTAL) and (spell_out := expansion.find(operator_of(node), start)):
        start = max(target, 9)  # no schema has a border for it, and what replaces it came with opset 9
        stand_in = schemas.versions("Identity", "")[0]
        spell_out(writer := DraftRewriter(draft, node, stand_in, start))
        writer.finish()
    step = 1 if target > start else -1
    origin = schemas.find(node.op_type, node.domain, start)
    for opset in _stages(node, start, target)[::step]:
        old, new = (schemas.find(node.op_type, node.domain, each) for each in (opset, opset + step))
        if old is new or not node.alive or (old is None and node.domain):
            continue
        if old is None:
            raise BlockedError(f"it is not an operator of opset {opset}")
        rewriter, border = DraftRewriter(draft, node, origin or old, opset + step), max(opset, opset + step)
        rewriter.schema = old
        if has_trait(node, Trait.MOVES, Trait.JOINS, Trait.SELECTS):
            widen_types(rewriter)
        for rule in (upgrade if step > 0 else downgrade).all(operator_of(node), border):
            if rewriter.schema is old:
                rule(rewriter)
        if (new := rewriter.other) is None or (new.source != "onnx" and old.source == "onnx"):
            raise BlockedError(f"it exists only from opset {old.since_version} on")
        if new.deprecated and step > 0 and node.alive:
            raise BlockedError(f"it was withdrawn at opset {new.since_version}")
        if node.alive:
            _fit(rewriter, rewriter.schema, new)
            rewriter.finish()
        for added in rewriter.added:
            try:
                if added.domain == node.domain:
                    _carry(draft, added, opset + step, target)
                else:
                    _carry(draft, added, STANDARD_OPSET, _standard_opset(draft, added.scope.root))
            except BlockedError as reason:
                raise BlockedError(f"it needs {added.op_type} there, and {reason}") from None


def _standard_opset(draft: Draft, root: Scope) -> int:
    """A model of nothing but classical operators need not import ONNX's own, until a rewrite uses them."""
    for each in (draft.index.main, root):
        if each.opset("") is None:
            set_opset(draft, "", draft.index.main.opset("") or STANDARD_OPSET, each)
    return root.opset("") or STANDARD_OPSET


def _fit(rewriter: OpsetRewriter, old: Schema, new: Schema) -> None:
    """What every border asks: no attribute or input that the other side lacks, and no default that differs there."""
    node = rewriter.node
    rewriter.drop("consumed_inputs")
    for name in [text(each.name) for each in node.proto.attribute]:
        if name not in new.attributes and name in old.attributes:
            if (value := rewriter.attribute(name)) != old.attributes[name].default:
                raise BlockedError(f"its {name} is {one_line(repr(value), 40)}, and there is no such attribute there")
            rewriter.drop(name)
        elif (
            (words := choices.words(new, name))
            and words != choices.words(old, name)
            and rewriter.attribute(name) not in words
        ):
            raise BlockedError(f"its {name} {one_line(repr(rewriter.attribute(name)), 40)} does not exist there")
    for name, spec in old.attributes.items():
        other = new.attributes.get(name)
        if other and node.attribute(name) is None and spec.default not in (None, other.default):
            rewriter.set(name, spec.default, other.kind)
    if extra := [k for k, name in enumerate(node.inputs) if parameter_at(new.inputs, k) is None]:
        if given := [k for k in extra if node.inputs[k]]:
            raise BlockedError(f"it has no input {parameter_label(old.inputs, given[0])} there")
        rewriter.keep_inputs(*range(extra[0]))
    if not parameter_at(new.outputs, len(node.outputs) - 1) and not rewriter.is_read(len(new.outputs)):
        rewriter.keep_outputs(len(new.outputs))
