"""The dialogs for simplifying, and for fixing and freeing dimensions."""

from onnxlens.core.errors import EditError
from onnxlens.core.graph.constants import defaulted_inputs
from onnxlens.core.graph.dims import names_in, substitute
from onnxlens.core.graph.types import Dim
from onnxlens.core.transform.dimensions import dimension_names, dims_of, freezing
from onnxlens.core.transform.dynamic import batched_inputs, freeing
from onnxlens.core.transform.proposal import Recipe
from onnxlens.core.transform.simplify import MAX_GROWTH, PASSES, USUAL_PASSES, simplifying
from onnxlens.core.wording import one_line, quoted
from onnxlens.core.workbench.context import Workbench
from onnxlens.core.workbench.dialogs import Answers, whole_number
from onnxlens.core.workbench.features.transforms.launching import check, open_transform
from onnxlens.core.workbench.features.transforms.offers import input_shapes
from onnxlens.core.workbench.forms import Field, Section

_KILOBYTE = 1024
_STAYS = "stays as it is"
_MOST_INPUTS_LISTED = 12


def open_simplify(bench: Workbench) -> None:
    index = bench.document.index
    useless = {"functions": not index.function_scopes, "defaults": not defaulted_inputs(index.main)}
    useless["tanh_gelu"] = index.opsets.get("", 0) < 20
    passes = [
        check(name, label, name in USUAL_PASSES, does)
        for name, (label, does) in PASSES.items()
        if not useless.get(name)
    ]
    growth = Field(
        "growth", "Growth limit", str(MAX_GROWTH // _KILOBYTE), "edit", "The most KiB that one folded node adds"
    )

    def recipes(answers: Answers) -> list[Recipe]:
        limit = whole_number(answers["growth"], "The growth limit") * _KILOBYTE
        return [simplifying([name for name in PASSES if answers.get(name)], limit)]

    subtitle = "The same inputs and outputs, with fewer nodes"
    open_transform(bench, "Simplify", subtitle, lambda _: [Section("", [*passes, growth])], "Simplify", recipes)


def _implied(bench: Workbench, names: list[str]) -> dict[str, Dim]:
    """Dimensions that the outputs declare where others add up to them, such as a decoder's total length."""
    main, found = bench.document.index.main, {}
    for output in main.outputs:
        for declared, inferred in zip(
            dims_of(main.declared_type(output)), dims_of(bench.type_of(main, output)), strict=False
        ):
            parts = names_in(inferred)
            if isinstance(declared, str) and declared in names and len(parts) > 1 and parts <= {*names} - {declared}:
                found[declared] = inferred
    return found


def open_set_dims(bench: Workbench) -> None:
    main = bench.document.index.main
    shapes = dict(input_shapes(bench))
    names = dimension_names(main, list(shapes))
    implied, fields = _implied(bench, names), []
    for name in names:
        users = [each for each, shape in shapes.items() if name in shape] or [""]
        detail = f"in {one_line(users[0], 40)}" + f" and {len(users) - 1:,} more" * bool(users[1:])
        placeholder = str(implied.get(name, "stays open"))
        fields.append(
            Field(f"dim:{name}", one_line(name, 40), "", "edit", detail * any(users), placeholder=placeholder)
        )
    unnamed = [(name, axis) for name, shape in shapes.items() for axis, dim in enumerate(shape) if dim is None]
    for name, axis in unnamed:
        label, detail = f"{one_line(name, 30)}, axis {axis}", str(main.declared_type(name))
        fields.append(Field(f"axis:{axis}:{name}", label, "", "edit", one_line(detail), placeholder="stays open"))
    then = check("simplify", "Simplify", True, "Then fold what the sizes make constant")

    def recipes(answers: Answers) -> list[Recipe]:
        given = {key: whole_number(text, "Each size") for key, text in answers.items() if ":" in key and text.strip()}
        sizes = {name: given[f"dim:{name}"] for name in names if f"dim:{name}" in given}
        for name, expression in implied.items():
            size = substitute(expression, sizes)
            if isinstance(size, int) and sizes.setdefault(name, size) != size:
                raise EditError(f"{quoted(name)} is {one_line(str(expression))}, which makes {size:,}. Leave it empty.")
        whole = {
            name: [given.get(f"axis:{each}:{name}") for each in range(len(shapes[name]))]
            for name, axis in unnamed
            if f"axis:{axis}:{name}" in given
        }
        if not sizes and not whole:
            raise EditError("Give at least one size.")
        return [freezing({**sizes, **whole}), *([simplifying()] if answers["simplify"] else [])]

    subtitle = "Fixed sizes in place of open ones"
    open_transform(
        bench, "Set dimensions", subtitle, lambda _: [Section("", fields), Section("", [then])], "Set", recipes
    )


def open_make_dynamic(bench: Workbench) -> None:
    main = bench.document.index.main
    shapes = {name: shape for name, shape in input_shapes(bench) if shape}
    usual, listed = batched_inputs(shapes, 0), list(shapes)[:_MOST_INPUTS_LISTED]
    fields = [Field("name", "Name", "batch", "edit")]
    for name in listed:
        choices = [*(f"axis {axis}" for axis in range(len(shapes[name]))), _STAYS]
        chosen, detail = choices[0 if name in usual else -1], one_line(str(main.declared_type(name)))
        fields.append(Field(f"input:{name}", one_line(name, 40), chosen, "choice", detail, choices=choices))
    if len(listed) < len(shapes):
        rest = (
            f"The other {len(shapes) - len(listed):,} inputs follow {quoted(listed[-1])} where their size is the same."
        )
        fields.append(Field("rest", "", rest, "note"))

    def recipes(answers: Answers) -> list[Recipe]:
        axes = {name: int(text.split()[1]) for name in listed if (text := answers[f"input:{name}"]) != _STAYS}
        if (last := axes.get(listed[-1])) is not None:
            size = shapes[listed[-1]][last : last + 1]
            axes |= {name: last for name in list(shapes)[len(listed) :] if shapes[name][last : last + 1] == size}
        if not axes:
            raise EditError("Choose the batch's axis in at least one input.")
        is_usual = axes == dict.fromkeys(usual, 0)
        return [freeing(answers["name"].strip(), next(iter(axes.values())), None if is_usual else axes)]

    subtitle = "Constants that hard-code it are repaired"
    open_transform(
        bench, "Make the batch dynamic", subtitle, lambda _: [Section("", fields)], "Make dynamic", recipes, True
    )
