"""Numbers on the edges in place of the dimensions' names. The model is not changed."""

from onnxlens.core.analysis.cost.cost import open_dims, sized_copy
from onnxlens.core.check.checker import Checker
from onnxlens.core.graph.index import Scope
from onnxlens.core.graph.traversal import all_scopes
from onnxlens.core.graph.types import ValueType
from onnxlens.core.progress import Progress
from onnxlens.core.scene.labels import dimension_names
from onnxlens.core.wording import one_line
from onnxlens.core.workbench.context import FeatureState, Workbench
from onnxlens.core.workbench.dialogs import Answers, ask, typed_size
from onnxlens.core.workbench.forms import Action, Field
from onnxlens.core.workbench.requests import Notice
from onnxlens.core.workbench.validation import finish_check

_MOST_ASKED = 24


class ExampleSizes(FeatureState):
    """A name can be replaced wherever it occurs. For a dimension without one, a copy of the model is checked."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        self._facts = -1
        bench.validation.checked.connect(self._checked)

    def _checked(self) -> None:
        if self.bench.example_types and self._facts != self.bench.document.checker.fact_revision:
            self.show(self.bench.example_sizes)

    def show(self, sizes: dict[str, int]) -> None:
        bench, document = self.bench, self.bench.document
        self._facts = document.checker.fact_revision

        def infer(progress: Progress) -> dict[tuple[Scope, str], ValueType]:
            with document.index.lock:
                proto, scopes = document.file.snapshot(), all_scopes(document.index)
            copy = sized_copy(proto, document.index.store, sizes)
            finish_check(checker := Checker(copy), progress)
            pairs = zip(scopes, all_scopes(copy), strict=True)
            return {
                (ours, name): checker.known_type(its, name)
                for ours, its in pairs
                for name in (*its.inputs, *its.producers)
            }

        bench.jobs.drop("example sizes")
        bench.show_example_sizes(sizes, {})
        if sizes.keys() - dimension_names(document.index.main):
            bench.jobs.start("example sizes", "", infer, lambda types: bench.show_example_sizes(sizes, types))


def ask_for_sizes(bench: Workbench) -> None:
    index, show = bench.document.index, ExampleSizes.of(bench).show
    dims = list(open_dims(index.proto))
    users = {name: f"Axis {axis} of {one_line(holder, 60)}" for name, _, holder, axis in reversed(dims)}
    unnamed = [name for name, dim, *_ in dims if dim.dim_param != name]
    names = [*sorted(dimension_names(index.main)), *unnamed][:_MOST_ASKED]
    if not names:
        bench.request(Notice("All the sizes of the model's inputs are fixed."))
        return

    def take(typed: Answers) -> None:
        show({name: typed_size(text, name) for name in names if (text := typed[f"size:{name}"].strip())})

    fields = [
        Field(f"size:{name}", one_line(name, 60), str(bench.example_sizes.get(name, "")), "edit", users.get(name, ""))
        for name in names
    ]
    actions = [Action("names", "Show the names again", lambda: show({}))] * bool(bench.example_sizes)
    subtitle = "For the picture only. The model stays as it is"
    ask(bench, "Example sizes", fields, "Show", take, subtitle=subtitle, actions=actions)
