"""The run's form under its timeline."""

from dataclasses import replace

from PySide6.QtWidgets import QHBoxLayout, QVBoxLayout, QWidget

from onnxlens.core.workbench.context import Workbench
from onnxlens.core.workbench.features.debugging.panel import AROUND, TIMELINE
from onnxlens.core.workbench.forms import Field, Form, FormSlot, Section
from onnxlens.viewer import style
from onnxlens.viewer.editors import Slider
from onnxlens.viewer.form_view import FormView
from onnxlens.viewer.parts import boxed


class RunPanel(QWidget):
    """Laying a form out anew costs more than a step, and makes a slider let go of the pointer.

    So the timeline stands apart, and the rows for a node's inputs and outputs are hidden when it has fewer.
    """

    def __init__(self, bench: Workbench) -> None:
        super().__init__()
        self._bench = bench
        self._around: dict[str, Field] = {}
        self._spare: set[str] = set()
        self._slot = FormSlot(self._form, self._show_form)
        self.view: FormView = FormView(bench, self._slot, titled=False, label_width=330)
        self.timeline = Slider()
        self.timeline.setAccessibleName("Timeline")
        self.timeline.valueChanged.connect(lambda position: bench.panels["run"].submit("run", TIMELINE, str(position)))
        above = boxed(QHBoxLayout(), (14, 6, 14, 0))
        above.addWidget(self.timeline)
        column = boxed(QVBoxLayout(self))
        column.addLayout(above)
        column.addWidget(self.view, 1)

    def _form(self) -> Form | None:
        if (form := self._bench.panels["run"].form) is None:
            return None
        sections = [each for each in form.sections if all(field.id != TIMELINE for field in each.fields)]
        return replace(form, sections=[self._padded(each) for each in sections])

    def _padded(self, section: Section) -> Section:
        present = {field.id: field for field in section.fields}
        if not any(name.partition(":")[0] in AROUND for name in present):
            return section
        self._spare = self._around.keys() - present.keys()
        self._around = {name: replace(each, label="", value="") for name, each in self._around.items()} | present
        order = sorted(self._around, key=lambda name: (AROUND.index(name.partition(":")[0]), len(name), name))
        return replace(section, fields=[self._around[name] for name in order])

    def _show_form(self) -> None:
        self.view.refresh()
        for name in self._around.keys() & self.view.rows.keys():
            self.view.rows[name].setVisible(name not in self._spare)

    def refresh(self) -> None:
        self._slot.refresh()
        field = form.find(TIMELINE) if (form := self._bench.panels["run"].form) else None
        self.timeline.setEnabled(field is not None)
        if field is not None:
            self.timeline.show_value(int(field.value), field.limit)
            self.timeline.setToolTip(style.tooltip(field.help))
