"""The idioms as four exporters write them, and what must hold when one is replaced by its own definition."""

from functools import cache
from pathlib import Path

import onnx

import onnxlens
from onnxlens.core.document.model import document_of
from onnxlens.core.patterns.idioms import IDIOMS
from onnxlens.core.patterns.searching import idioms_in
from onnxlens.core.progress import Progress
from support import editing, transforming

EXPORTS = {path.stem: path for path in sorted((Path(__file__).parent / "idiom_exports").glob("*.onnx"))}
PATTERNS = {each.name: f"{each.name}(...{''.join(f', {name}=_' for name in each.defining)})" for each in IDIOMS}
ANY_IDIOM = " | ".join(PATTERNS.values())


def found_in(model):
    """Each idiom's name, match and arguments."""
    document = document_of(model)
    found = idioms_in(document.index, document.checker.fact, Progress())
    return [(idiom.name, match, arguments) for match, (idiom, arguments) in found]


def ending_in(model, value):
    """The name and arguments of each idiom that gives this value, which an Identity may have passed on."""
    return [
        (name, given)
        for name, match, given in found_in(model)
        if match.operands.same(match.scope, match.results[0], value)
    ]


def idiom_named(output):
    kind = output.partition(".")[0]
    return "Gelu" if kind == "TanhGelu" else kind


@cache
def cases(export):
    """A model for each output of an export."""
    whole, found = onnx.load(EXPORTS[export]), {}
    for output in whole.graph.output:
        needed, nodes = {output.name}, []
        for node in reversed(whole.graph.node):
            if not needed.isdisjoint(node.output):
                needed.update(node.input)
                nodes.insert(0, node)
        parts = (whole.graph.input, whole.graph.initializer)
        inputs, weights = ([each for each in part if each.name in needed] for part in parts)
        graph = onnx.helper.make_graph(nodes, output.name, inputs, [output], weights)
        found[output.name] = onnx.helper.make_model(
            graph, opset_imports=whole.opset_import, ir_version=whole.ir_version
        )
    return found


def try_replacing(model, pattern, replacement):
    """Whether the model changed. That the opset has no operator for an idiom is the one refusal that is in order."""
    try:
        return onnxlens.replace(model, pattern, replacement).changed
    except onnxlens.TransformError as error:
        if "no operator for this" not in str(error):
            raise
        return False


def prove(model, patterns, inputs=None, tolerance=1e-5):
    """Spells out each pattern, fuses it, and spells that out again. Gives the steps that changed the model.

    After each, the checker passes if it did before, and with `inputs` ONNX Runtime gives what it gave.
    """
    original, was_valid, done = editing.data(model), transforming.passes_full_check(model), []
    expected = None if inputs is None else transforming.on_runtime(model, inputs)
    for pattern in patterns:
        before, places = len(done), len(onnxlens.find_similar(model, pattern))
        for replacement in ("spell_out()", "fuse()", "spell_out()") if places else ():
            if not try_replacing(model, pattern, replacement):
                continue
            done.append((pattern, replacement))
            assert len(onnxlens.find_similar(model, pattern)) >= places, f"{done[-1]} is not recognised again"
            if was_valid:
                transforming.full_check(model)
            if expected is not None:
                transforming.assert_same_outputs(transforming.on_runtime(model, inputs), expected, tolerance)
        for _ in done[before:]:
            assert model.undo()
        assert len(done) == before or editing.data(model) == original
    return done
