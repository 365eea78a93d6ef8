"""The run panel."""

from functools import partial
from typing import TYPE_CHECKING

from onnxlens.core.errors import EditError
from onnxlens.core.scene.scene import value_ref
from onnxlens.core.wording import count, one_line, quoted
from onnxlens.core.workbench.forms import Field, Form, Section

if TYPE_CHECKING:
    from onnxlens.core.workbench.workbench import Workbench


def run_form(bench: "Workbench") -> Form | None:
    runner, state = bench.runner, bench.runner.state
    if state is None:
        return None
    title = "Whole model" if runner.nodes is None else f"Selection of {count(len(runner.nodes), 'node')}"
    status = f"step {state.position:,} of {state.total:,}" if state.next else "finished" if state.total else ""
    sections = []
    if state.error and not runner.stale:
        failed = state.failed
        go = None if failed is None else lambda _: bench.go_to(failed)
        sections.append(Section("", [Field("error", "", state.error, "error", submit=go)]))
        sections.append(Section("Its inputs", _values(bench, "failed", failed.inputs if failed else ())))
    if state.last and state.next:
        sections.append(Section(f"Output of {state.last.describe()}", _values(bench, "last", state.last.outputs)))
    sections.append(Section("Results", _values(bench, "result", state.results)))
    sections.append(Section("Sizes of the sample inputs", _dimensions(bench)))
    return Form("run", title, sections, "out of date, computing again" if runner.stale else status)


def _values(bench: "Workbench", group: str, names: tuple[str, ...]) -> list[Field]:
    main = bench.document.index.main
    return [
        Field(
            f"{group}:{position}",
            one_line(name, 200),
            computed.type,
            "link",
            computed.summary,
            help="Show its elements",
            submit=partial(lambda name, _: bench.show_tensor(value_ref(main, name)), name),
        )
        for position, name in enumerate(names)
        if (computed := bench.runner.value(name))
    ]


def _dimensions(bench: "Workbench") -> list[Field]:
    runner, main = bench.runner, bench.document.index.main

    def set_size(name: str, text: str) -> None:
        if text.strip() and not (text.strip().isdecimal() and len(text) < 12):
            raise EditError(f"{quoted(text)} is not a size: type a whole number, or nothing to have one chosen.")
        runner.dims = {key: size for key, size in runner.dims.items() if key != name}
        runner.dims |= {name: int(text)} if text.strip() else {}
        runner.start(runner.nodes, to_the_end=runner.state is None or runner.state.next is None)

    names = [dim for value in main.inputs for dim in main.declared_type(value).shape or () if isinstance(dim, str)]
    return [
        Field(
            f"dim:{name}",
            one_line(name, 200),
            str(runner.dims.get(name, "")),
            "edit",
            placeholder="automatic",
            submit=partial(set_size, name),
        )
        for name in dict.fromkeys(names)
    ]
