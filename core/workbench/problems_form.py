"""The list of problems."""

from typing import TYPE_CHECKING

from onnxlens.core.check.findings import Finding
from onnxlens.core.wording import count
from onnxlens.core.workbench.forms import Field, Form, Section
from onnxlens.core.workbench.inspector.fields import listed, problem_field
from onnxlens.core.workbench.validation import place_of

if TYPE_CHECKING:
    from onnxlens.core.workbench.workbench import Workbench


def problems_form(bench: "Workbench") -> Form:
    def row(position: int, finding: Finding) -> Field:
        field = problem_field(bench, f"problem:{position}", finding, in_inspector=False)
        if (place := place_of(finding)) is not None:
            field.submit, field.target = lambda _: bench.go_to(place), place
        return field

    rows = listed(bench, "problems", bench.validation.findings, row)
    return Form("problems", problems_title(bench), [Section("", rows)])


def problems_title(bench: "Workbench") -> str:
    validation = bench.validation
    errors = len(validation.errors)
    tallies = [
        count(number, noun)
        for number, noun in ((errors, "error"), (len(validation.findings) - errors, "warning"))
        if number
    ]
    return "Read only" if bench.lens else ", ".join(tallies) or ("No problems" if validation.current else "Checking…")
