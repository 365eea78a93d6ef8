"""Small models from text, and what must hold after any edit."""

import onnx

import onnxlens
from onnxlens.core.document.model import document_of


def proto(graph, opset=18, imports="", ir=9):
    return onnx.parser.parse_model(f'<ir_version: {ir}, opset_import: ["": {opset}{imports}]> {graph}')


def model(graph, **header):
    return onnxlens.load(proto(graph, **header))


def codes(model, severity=None):
    return [problem.code for problem in model.problems if severity in (None, problem.severity)]


def data(model):
    return model.to_bytes(force=True)


def state(model):
    """All problems, and the type of every name in every scope."""
    document = document_of(model)
    scopes = [scope for root in document.index.roots for scope in root.walk()]
    types = [
        {name: document.checker.type_of(scope, name) for name in (*scope.inputs, *scope.producers, *scope.consumers)}
        for scope in scopes
    ]
    problems = [
        (
            each.severity,
            each.code,
            each.message,
            each.node and (scopes.index(each.node.scope), each.node.scope.position(each.node)),
        )
        for each in document.checker.findings()
    ]
    return problems, types


def replayed(source, original, file=None):
    """The original model after a script's `apply`."""
    namespace = {"__file__": str(file)}
    exec(source, namespace)
    model = onnxlens.load(original)
    namespace["apply"](model)
    return model


def check_edit(model, edit):
    """Runs an edit, and checks that it is one undo step that leaves what a fresh load shows, and that it replays."""
    before, steps = data(model), len(document_of(model).history.done)
    result = edit(model)
    after = data(model)
    assert after != before
    assert len(document_of(model).history.done) == steps + 1
    assert state(model) == state(onnxlens.load(after))
    assert model.undo()
    assert data(model) == before
    assert state(model) == state(onnxlens.load(before))
    assert model.redo()
    assert data(model) == after
    if not steps:
        assert data(replayed(model.script(), before)) == after
    return result
