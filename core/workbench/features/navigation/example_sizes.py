"""Numbers on the edges in place of the dimensions' names. The model is not changed."""

from onnxlens.core.scene.labels import dimension_names
from onnxlens.core.wording import one_line
from onnxlens.core.workbench.context import Workbench
from onnxlens.core.workbench.dialogs import Answers, ask, typed_size
from onnxlens.core.workbench.forms import Action, Field
from onnxlens.core.workbench.requests import Notice

_MOST_ASKED = 24


def ask_for_sizes(bench: Workbench) -> None:
    main = bench.document.index.main
    users = {
        dim: f"Axis {axis} of {one_line(name, 60)}"
        for name in reversed(main.inputs.names[:2000])
        for axis, dim in enumerate(main.declared_type(name).shape or ())
    }
    names = sorted(dimension_names(main))[:_MOST_ASKED]
    if not names:
        bench.request(Notice("No dimension of the model's inputs has a name."))
        return

    def show(sizes: dict[str, int]) -> None:
        bench.example_sizes = sizes
        bench.tell("labels", "commands")

    def take(typed: Answers) -> None:
        show({name: typed_size(text, name) for name in names if (text := typed[f"size:{name}"].strip())})

    fields = [
        Field(f"size:{name}", one_line(name, 60), str(bench.example_sizes.get(name, "")), "edit", users.get(name, ""))
        for name in names
    ]
    actions = [Action("names", "Show the names again", lambda: show({}))] * bool(bench.example_sizes)
    ask(
        bench,
        "Example sizes",
        fields,
        "Show",
        take,
        subtitle="For the edges only. The model stays as it is",
        actions=actions,
    )
