"""Random edits, undos and redos, in a model with subgraphs and functions."""

import contextlib
import shutil
import tempfile
from pathlib import Path

import numpy as np
import onnx
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

import onnxlens
from onnxlens.core.document.handles import Graph
from onnxlens.core.document.model import Model, document_of
from onnxlens.core.document.recovery import Journal, find_recoverable
from onnxlens.core.edit import clipboard, contents, declarations, header, nodes, operands, rewiring, values, weights
from onnxlens.core.edit.attributes import remove_attribute, set_attribute
from onnxlens.core.edit.ordering import sort_nodes
from onnxlens.core.edit.steps import ReorderNodes
from support import editing

TEXT = """
g (float[N,4] x, bool c, int64 n) => (float[N,2,2] y, float[N,4] z)
  <float[4] w = {1, 2, 3, 4}, int64[2] tail = {2, 2}, float[N,4] a, float[4,N] t> {
  [add] a = Add(x, w)
  [turn] t = Transpose<perm = [1, 0]>(a)
  [back] b = Transpose(t)
  s = Shape<end = 1>(b)
  [join] target = Concat<axis = 0>(s, tail)
  [call] f = local.Twice<gain = 2.0>(b)
  [choose] p = If(c) <
    then_branch = yes () => (float[N,4] u) { [inner] k = Mul(f, w)  u = local.Scale<gain = 3.0>(k) },
    else_branch = no () => (float[N,4] v) { v = Neg(a) }>
  [repeat] z = Loop(n, c, p) <body = round (int64 i, bool go, float[N,4] acc) => (bool more, float[N,4] next) {
    more = Identity(go)
    next = Add(acc, a) }>
  [fold] y = Reshape(p, target)
  rows = Constant<value = int64[1] {0}>()
  row = Gather(table, rows)
}
<domain: "local", opset_import: ["": 18, "local": 1]>
Twice <gain> (i) => (o) { h = Add(i, i)  o = local.Scale<gain: float = @gain>(h) }
<domain: "local", opset_import: ["": 18]>
Scale <gain> (i) => (o) { g = Constant<value_float: float = @gain>()  o = Mul(i, g) }
"""
PROTO = editing.proto(TEXT, imports=', "local": 1')
PROTO.graph.initializer.append(onnx.numpy_helper.from_array(np.arange(400, dtype=np.float32).reshape(100, 4), "table"))
ORIGINAL = PROTO.SerializeToString()

picks = st.integers(0, 60)
names = st.sampled_from(["a", "k", "u", "q", "r", "w", "it's\n"])
operators = st.sampled_from(["Relu", "Add", "Transpose", "Shape", "Cast", "Flatten", "Identity", "MatMul", "Nope"])
shapes = st.none() | st.lists(st.sampled_from([1, 2, 4, "N", "M", None]), max_size=3)
dtypes = st.sampled_from(["float32", "float16", "int64"])
arrays = st.sampled_from(
    [
        np.ones(4, np.float32),
        np.ones((3, 1), np.float32),
        np.array([4, 1]),
        np.array(True),
        np.full((80, 4), 0.5, np.float32),
    ]
)
attributes = st.sampled_from(
    [("perm", [1, 0]), ("perm", [0, 1]), ("perm", [0]), ("axis", 0), ("axis", 5), ("to", 7), ("gain", 0.1), ("end", 2)]
)


class Editing(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        (self.folder / "model.onnx").write_bytes(ORIGINAL)
        self.model = onnxlens.load(self.folder / "model.onnx")
        self.document = document_of(self.model)
        self.history, self.index = self.document.history, self.document.index
        self.journal = Journal(self.document, self.folder)

    def scope(self, pick):
        scopes = [self.index.main] * 3 + [scope for root in self.index.roots for scope in root.walk()]
        return scopes[pick % len(scopes)]

    def value(self, scope, pick):
        found = [
            *scope.inputs,
            *scope.initializers,
            *(name for node in scope.nodes for name in node.reads + node.outputs),
        ]
        return found[pick % len(found)] if found else "x"

    def on_node(self, pick, edit):
        found = [node for root in self.index.roots for scope in root.walk() for node in scope.nodes]
        if found:
            self.attempt(edit, found[pick % len(found)])

    def on_value(self, where, pick, edit, *arguments):
        scope = self.scope(where)
        self.attempt(edit, self.history, scope, self.value(scope, pick), *arguments)

    def attempt(self, edit, *arguments):
        before, steps = editing.data(self.model), len(self.history.done)
        was_sorted = not {"node-order", "cycle", "duplicate-value"} & set(editing.codes(self.model))
        try:
            edit(*arguments)
        except onnxlens.EditError:
            assert (editing.data(self.model), len(self.history.done)) == (before, steps)
        assert len(self.history.done) <= steps + 1
        assert not was_sorted or "node-order" not in editing.codes(self.model)

    @rule(pick=picks, attribute=attributes)
    def set_attribute(self, pick, attribute):
        self.on_node(pick, lambda node: set_attribute(self.history, node, *attribute))

    @rule(pick=picks)
    def remove_attribute(self, pick):
        self.on_node(pick, lambda node: remove_attribute(self.history, node, [*node.proto.attribute, node][0].name))

    @rule(pick=picks, position=st.integers(0, 2), source=picks)
    def connect(self, pick, position, source):
        self.on_node(pick, lambda node: nodes.connect(self.history, node, position, self.value(node.scope, source)))

    @rule(pick=picks, name=names)
    def set_output(self, pick, name):
        self.on_node(pick, lambda node: nodes.set_output(self.history, node, 0, name))

    @rule(pick=picks, bypass=st.booleans())
    def remove_node(self, pick, bypass):
        self.on_node(pick, lambda node: nodes.remove_node(self.history, node, bypass))

    @rule(pick=picks, operator=operators)
    def change_operator(self, pick, operator):
        self.on_node(pick, lambda node: nodes.change_operator(self.history, node, operator))

    @rule(pick=picks, name=names)
    def name_node(self, pick, name):
        self.on_node(pick, lambda node: nodes.set_node_field(self.history, node, "name", name))

    @rule(pick=picks, position=st.integers(0, 1))
    def feed(self, pick, position):
        self.on_node(pick, lambda node: operands.add_constant_input(self.history, node, position))

    @rule(pick=picks, where=picks)
    def copy_and_paste(self, pick, where):
        scope = self.scope(where)
        self.on_node(
            pick, lambda node: clipboard.paste_nodes(self.history, scope, clipboard.copy_nodes(self.history, [node]))
        )

    @rule(where=picks, pick=picks, operator=operators, output=names, name=names | st.just(""))
    def add_node(self, where, pick, operator, output, name):
        self.on_value(
            where, pick, lambda history, scope, value: nodes.add_node(history, scope, operator, [value], [output], name)
        )

    @rule(where=picks, pick=picks, operator=operators)
    def insert(self, where, pick, operator):
        self.on_value(where, pick, nodes.insert_on_edge, operator)

    @rule(where=picks, pick=picks, operand=arrays | st.just(2))
    def insert_with_operand(self, where, pick, operand):
        graph = Graph(self.document, self.scope(where))
        self.attempt(graph.insert_after, self.value(graph._scope, pick), "Mul", operand)

    @rule(where=picks, old=picks, new=picks)
    def replace_uses(self, where, old, new):
        faults = {"cycle", "duplicate-value"}
        was_sound = not faults & set(editing.codes(self.model))
        self.on_value(where, old, rewiring.replace_uses, self.value(self.scope(where), new))
        assert not (was_sound and faults & set(editing.codes(self.model)))

    @rule(where=picks, pick=picks, name=names)
    def rename(self, where, pick, name):
        self.on_value(where, pick, values.rename_value, name)

    @rule(where=picks, pick=picks, dtype=st.none() | dtypes, shape=shapes)
    def set_type(self, where, pick, dtype, shape):
        self.on_value(where, pick, declarations.set_type, dtype, shape)

    @rule(shape=shapes)
    def reshape_input(self, shape):
        self.attempt(self.model.set_type, "x", None, shape)

    @rule(where=picks, pick=picks, array=arrays)
    def set_initializer(self, where, pick, array):
        self.on_value(where, pick, weights.set_initializer, array)

    @rule(name=st.sampled_from(["table", "w", "tail", "rows"]), position=st.integers(-1, 1), value=st.integers(-1, 3))
    def set_cells(self, name, position, value):
        self.attempt(contents.set_slice, self.history, self.index.main, name, position, value)

    @rule(
        where=picks,
        pick=picks,
        edit=st.sampled_from(
            [
                declarations.add_output,
                declarations.remove_output,
                declarations.remove_input,
                weights.remove_initializer,
                weights.initializer_to_input,
                weights.input_to_initializer,
            ]
        ),
    )
    def change_role(self, where, pick, edit):
        self.on_value(where, pick, edit)

    @rule(where=picks, opset=st.sampled_from([11, 18, 21]))
    def set_opset(self, where, opset):
        self.attempt(header.set_opset, self.history, "", opset, self.scope(where).root)

    @rule()
    def add_shapes(self):
        self.attempt(self.model.add_shapes)

    @rule(where=picks, mend=st.booleans())
    def reorder(self, where, mend):
        with self.history.transaction("Reverse"):
            scope = self.scope(where)
            self.history.apply(ReorderNodes(scope, scope.nodes[::-1]))
            if mend:
                sort_nodes(self.history, scope)

    @rule(pick=picks)
    def fix(self, pick):
        if fixes := [problem.fix for problem in self.model.problems if problem.fix]:
            self.attempt(fixes[pick % len(fixes)])

    @rule(first=picks, second=picks, fail=st.booleans())
    def edit_in_a_block_with_the_checker_half_done(self, first, second, fail):
        with contextlib.suppress(onnxlens.EditError), self.model.edit("Two at once"):
            for pick in (first, second):
                scope = self.scope(pick)
                if scope.nodes:
                    nodes.remove_node(self.history, scope.nodes[pick % len(scope.nodes)], bypass=True)
                self.document.checker.work(1e-9)
            if fail:
                raise onnxlens.EditError("On purpose.")

    @rule(moves=st.lists(st.booleans(), min_size=1, max_size=4))
    def travel(self, moves):
        for back in moves:
            (self.model.undo if back else self.model.redo)()

    @rule()
    def save(self):
        self.model.save(self.folder / "model.onnx", force=True)

    @invariant()
    def shows_what_a_fresh_load_does(self):
        assert editing.state(self.model) == editing.state(onnxlens.load(editing.data(self.model)))

    @invariant()
    def misses_nothing(self):
        if set(editing.codes(self.model)) <= {"unused-node", "unused-input", "unused-initializer", "fixed-size"}:
            onnx.checker.check_model(self.model.to_proto(), full_check=True)

    def teardown(self):
        try:
            edited = editing.data(self.model)
            assert editing.data(editing.replayed(self.model.script(), ORIGINAL)) == edited
            for written in list(self.folder.glob("*.journal")):  # a copy is what a crash would leave
                shutil.copy(written, self.folder / "crashed.journal")
            found = find_recoverable(self.folder)
            assert len(found) == self.history.modified
            for each in found:
                journal = each.restore()
                assert editing.data(Model(journal.document)) == edited
                journal.close()
            self.history.go_to(0)
            assert editing.data(self.model) == ORIGINAL
        finally:
            self.journal.close()
            shutil.rmtree(self.folder)


TestEditing = Editing.TestCase
TestEditing.settings = settings(max_examples=40, stateful_step_count=15, suppress_health_check=list(HealthCheck))
