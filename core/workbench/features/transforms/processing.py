"""The dialogs for pre- and post-processing."""

from collections.abc import Sequence

from onnxlens.core.errors import LoadError
from onnxlens.core.files.arrays.images import LAYOUTS, NORMALIZATIONS, layout_of
from onnxlens.core.files.arrays.preprocessor_config import FILE_NAME, PictureRecipe, recipe_beside
from onnxlens.core.graph.elements import element_name
from onnxlens.core.graph.traversal import fed_inputs
from onnxlens.core.graph.types import Shape, ValueType
from onnxlens.core.inputs.uses import has_preprocessing
from onnxlens.core.transform.processing.post import is_activated, postprocessing
from onnxlens.core.transform.processing.pre import FED_TYPES, preprocessing
from onnxlens.core.transform.processing.stage import FULL_OPSET, fixed
from onnxlens.core.transform.proposal import Recipe
from onnxlens.core.transform.verifying import FLOATS
from onnxlens.core.wording import listing, one_line
from onnxlens.core.workbench.context import Workbench
from onnxlens.core.workbench.dialogs import Answers, numbers_text, typed_numbers, typed_sides, whole_number
from onnxlens.core.workbench.features.transforms.launching import open_transform
from onnxlens.core.workbench.features.transforms.offers import selected_values
from onnxlens.core.workbench.forms import Field, Section

_UNSCALED = PictureRecipe(1, (0,), (1,))
_FROM_FILE = f"as in {FILE_NAME}"
_ORDERS = ("as fed", "red and blue swapped")
_FILTERS = ("bilinear, like OpenCV", "antialiased, like Pillow")
_ACTIVATIONS = ("none", "softmax", "sigmoid")
_PICKS = ("all scores", "argmax", "top-k")
_USUAL_K = 5


class _End:
    """The input or output that a dialog is about. It starts as the selected one."""

    def __init__(self, bench: Workbench, label: str, names: Sequence[str], likeliest: str) -> None:
        self._bench, self._label = bench, label
        self._names = {one_line(name): name for name in names}
        self._first = one_line(next((name for name in selected_values(bench) if name in names), likeliest))

    def name(self, answers: Answers) -> str:
        return self._names[answers.get("end", self._first)]

    def argument(self, answers: Answers) -> str | None:
        return self.name(answers) if len(self._names) > 1 else None

    def type(self, answers: Answers) -> ValueType:
        return self._bench.type_of(self._bench.document.index.main, self.name(answers))

    def field(self, answers: Answers) -> Field:
        kind = one_line(str(self.type(answers)), 60)
        if len(self._names) == 1:
            return Field("only", self._label, f"{one_line(self._first, 40)}: {kind}")
        return Field("end", self._label, self._first, "choice", kind, choices=[*self._names])


class _PreprocessingForm:
    """A field's id holds the choices that its first value follows from, so that another choice fills it afresh."""

    def __init__(self, bench: Workbench) -> None:
        main, path = bench.document.index.main, bench.document.file.path
        names, self._opset = fed_inputs(main), main.opset("") or FULL_OPSET
        self._input = _End(bench, "Input", names, max(names, key=lambda n: len(main.declared_type(n).shape or ()) == 4))
        try:
            self._stored, self._fault = recipe_beside(path), ""
        except LoadError as error:
            self._stored, self._fault = None, str(error)
        self._main = main
        self._shown: dict[str, Field] = {}

    def _add(self, answers: Answers, role: str, field: Field) -> str:
        """Gives what the field holds now."""
        field.id = f"{role}:{self._input.name(answers)}:{field.id}"
        self._shown[role] = field
        return answers.get(field.id, field.value)

    def sections(self, answers: Answers) -> list[Section]:
        kind, self._shown = self._input.type(answers), {}
        shape = kind.shape or (None,) * 4 * (kind.shape is None)
        is_picture = len(shape) == 4 or (len(shape) == 3 and 3 in (shape[0], shape[2]))
        own = element_name(kind.element)
        first = "uint8" if is_picture and kind.element in FLOATS else own
        self._add(
            answers, "dtype", Field("", "Type to feed", first, "choice", choices=[*dict.fromkeys([*FED_TYPES, own])])
        )
        if len(shape) in (3, 4):
            self._picture_fields(answers, shape, is_picture)
        notes = [Field("fault", "", self._fault, "warning")] * bool(self._fault)
        if has_preprocessing(self._main, self._input.name(answers)):
            notes.append(Field("twice", "", "It has preprocessing already. To change that, undo it first.", "warning"))
        if kind.element in FLOATS and self._number_fields(answers, is_picture).further_steps and self._stored:
            further = f"The file also asks for {listing(self._stored.further_steps)}, which this leaves out."
            notes.append(Field("further", "", further, "warning"))
        return [Section("", [self._input.field(answers), *self._shown.values(), *notes])]

    def _picture_fields(self, answers: Answers, shape: Shape, is_picture: bool) -> None:
        """Three axes may as well hold sound or text, so then the fields start out changing nothing."""
        inner, stored = layout_of(shape), self._stored or _UNSCALED
        if len(shape) < 4 or [fixed(shape[axis]) in (1, 3, 4) for axis in (1, 3)].count(True) != 1:
            choices = [each for each in LAYOUTS if len(each) == len(shape)]
            inner = self._add(answers, "model_layout", Field("", "Model's layout", inner, "choice", choices=choices))
        outer = inner.replace("CHW", "HWC") if is_picture else inner
        self._add(answers, "layout", Field(inner, "Layout to feed", outer, "choice", choices=LAYOUTS))
        sides = [fixed(shape[inner.index(axis)]) for axis in "HW"]
        size = " × ".join(map(str, sides if all(sides) else stored.framing.size or ())) * is_picture
        self._add(
            answers, "size", Field(inner, "Resize to", size, "edit", placeholder="height × width, or no resizing")
        )
        filtering = Field("", "Filter", _FILTERS[self._stored is not None], "choice", choices=_FILTERS)
        if self._add(answers, "filter", filtering) == _FILTERS[1] and self._opset < FULL_OPSET:
            filtering.detail = f"This raises the opset from {self._opset} to {FULL_OPSET}"
        if "C" in inner and fixed(shape[inner.index("C")]) in (None, 3, 4):
            self._add(answers, "order", Field("", "Channels", _ORDERS[stored.bgr], "choice", choices=_ORDERS))

    def _number_fields(self, answers: Answers, is_picture: bool) -> PictureRecipe:
        recipe, chosen = _UNSCALED, ""
        if is_picture:
            recipes = {_FROM_FILE: self._stored} if self._stored else {}
            recipes |= {each.title: PictureRecipe(1 / 255, each.mean, each.std) for each in NORMALIZATIONS.values()}
            recipes["unscaled"] = _UNSCALED
            field = Field("", "Pixels", next(iter(recipes)), "choice", choices=[*recipes])
            recipe = recipes[chosen := self._add(answers, "pixels", field)]
        self._add(answers, "scale", Field(chosen, "Scale", numbers_text([recipe.scale]), "edit", placeholder="1"))
        self._add(answers, "mean", Field(chosen, "Mean", numbers_text(recipe.mean), "edit", placeholder="0"))
        self._add(answers, "std", Field(chosen, "Deviation", numbers_text(recipe.std), "edit", placeholder="1"))
        return recipe

    def recipes(self, answers: Answers) -> list[Recipe]:
        self.sections(answers)
        typed = {role: answers.get(field.id, field.value) for role, field in self._shown.items()}
        sides = typed_sides(typed.get("size", ""))
        recipe = preprocessing(
            self._input.argument(answers),
            typed.get("layout"),
            typed["dtype"],
            sides[0] if len(sides) == 1 else sides or None,
            bool(sides) and typed["filter"] == _FILTERS[1],
            typed.get("order") == _ORDERS[1],
            typed_numbers(typed.get("scale", ""), "scale", 1),
            typed_numbers(typed.get("mean", ""), "mean", 0),
            typed_numbers(typed.get("std", ""), "deviation", 1),
            typed.get("model_layout"),
        )
        return [recipe]


def open_preprocessing(bench: Workbench) -> None:
    form, subtitle = _PreprocessingForm(bench), "The model computes (resized × scale − mean) / deviation"
    open_transform(bench, "Add preprocessing", subtitle, form.sections, "Add", form.recipes)


def open_postprocessing(bench: Workbench) -> None:
    main = bench.document.index.main
    output = _End(bench, "Output", main.outputs.names, main.outputs.names[0])

    def sections(answers: Answers) -> list[Section]:
        name, kind = output.name(answers), output.type(answers)
        is_raw = kind.element in FLOATS and not is_activated(main, name)
        activation = Field(f"activation:{name}", "Activation", _ACTIVATIONS[is_raw], "choice", choices=_ACTIVATIONS)
        activation.detail = "The model ends in one already" * is_activated(main, name)
        fields = [output.field(answers), activation, Field("pick", "Keep", _PICKS[0], "choice", choices=_PICKS)]
        pick, shape = answers.get("pick", _PICKS[0]), kind.shape or (None,)
        if pick == "top-k":
            fields.append(Field(f"k:{name}", "k", str(min(fixed(shape[-1]) or _USUAL_K, _USUAL_K)), "edit"))
        if pick != _PICKS[0] or answers.get(activation.id, activation.value) == "softmax":
            fields.append(Field(f"axis:{name}", "Axis", "-1", "edit", "Of the classes. -1 is the last"))
        return [Section("", fields)]

    def recipes(answers: Answers) -> list[Recipe]:
        typed = {each.id.partition(":")[0]: answers.get(each.id, each.value) for each in sections(answers)[0].fields}
        recipe = postprocessing(
            output.argument(answers),
            typed["activation"] == "softmax",
            typed["activation"] == "sigmoid",
            typed["pick"] == "argmax",
            whole_number(typed["k"], "k") if "k" in typed else None,
            whole_number(typed.get("axis", "-1"), "The axis"),
        )
        return [recipe]

    open_transform(bench, "Add postprocessing", "Probabilities, or the best classes", sections, "Add", recipes)
