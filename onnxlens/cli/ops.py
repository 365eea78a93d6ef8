"""`onnxlens ops`."""

import textwrap
from typing import TYPE_CHECKING, Annotated

import typer

from onnxlens.cli.output import show, show_table
from onnxlens.core.errors import NotFoundError
from onnxlens.core.wording import quoted

if TYPE_CHECKING:
    from onnxlens.core.operators.schema import Schema


def command(
    name: Annotated[str | None, typer.Argument(help="An operator, such as Conv or com.microsoft/Attention.")] = None,
    opset: Annotated[int | None, typer.Option(min=1, help="Show operators as they are at this opset.")] = None,
    domain: Annotated[str | None, typer.Option(help="Only this domain, such as ai.onnx or com.microsoft.")] = None,
) -> None:
    """List the operators, or describe one."""
    from onnxlens.core.graph.text import canonical_domain
    from onnxlens.core.operators.schemas import absence, schemas

    if name is None:
        found = schemas.list(domain, opset)
        if not found:
            raise NotFoundError(f"There are no operators in {quoted(domain or 'ai.onnx')}.")
        rows = [(each.name, each.domain or "ai.onnx", str(each.since_version)) for each in found]
        show_table(rows, ("Operator", "Domain", "Since"))
        return
    if "/" in name:
        domain, _, name = name.rpartition("/")
    if domain is None:
        domain = "" if schemas.find(name) else next((each.domain for each in schemas.list() if each.name == name), "")
    schema = schemas.find(name, domain, opset)
    if schema is None:
        raise NotFoundError(absence(name, canonical_domain(domain), opset))
    _describe(schema, [each.since_version for each in schemas.versions(name, domain) if each.source == schema.source])


def _describe(schema: "Schema", versions: list[int]) -> None:
    from onnxlens.core.operators.attributes import kind_phrase
    from onnxlens.core.operators.text import format_attribute
    from onnxlens.core.operators.usage import allowed_types

    def entry(heading: str, description: str) -> None:
        show(f"  {heading}")
        if description:
            show(textwrap.fill(" ".join(description.split()), 100, initial_indent=" " * 6, subsequent_indent=" " * 6))

    state = "deprecated since" if schema.deprecated else "since"
    show(f"{schema.name} ({schema.domain or 'ai.onnx'}), {state} opset {schema.since_version}")
    show(f"Versions: {', '.join(map(str, versions))}")
    if schema.description:
        show(f"\n{textwrap.dedent(schema.description).strip()}")
    for title, parameters in (("Inputs", schema.inputs), ("Outputs", schema.outputs)):
        if parameters:
            show(f"\n{title}")
        for each in parameters:
            entry(f"{each.name}: {each.type}{f', {each.option}' * (each.option != 'single')}", each.description)
    if schema.attributes:
        show("\nAttributes")
    for spec in schema.attributes.values():
        default = "" if spec.default is None else f", default {format_attribute(spec.default, spec.kind)}"
        entry(f"{spec.name}: {kind_phrase(spec.kind)}{', required' * spec.required}{default}", spec.description)
    if schema.type_constraints:
        show("\nTypes")
    for key in schema.type_constraints:
        entry(key, ", ".join(map(str, allowed_types(schema, key))))
