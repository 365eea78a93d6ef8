import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import AttributeProto as A

import onnxlens
from onnxlens.core.operators import text
from onnxlens.core.operators.registry import operators


@pytest.mark.parametrize("typed", ["1,1", "[1 1]", " (1; 1) ", "1, 1,", "1.0 +1"])
def test_lists_may_be_typed_in_any_usual_way(typed):
    assert text.parse_attribute(typed, A.INTS) == [1, 1]


@pytest.mark.parametrize(
    ("typed", "kind"),
    [
        ("1.5", A.INT),
        ("1 2", A.INT),
        ("", A.FLOAT),
        ("1e39", A.FLOAT),
        ("9" * 20, A.INT),
        ("[1, x]", A.INTS),
        ('"a', A.STRINGS),
    ],
)
def test_text_that_does_not_fit_is_refused(typed, kind):
    with pytest.raises(onnxlens.EditError):
        text.parse_attribute(typed, kind)


@given(st.lists(st.text()), st.lists(st.floats(width=32, allow_nan=False)))
def test_formatted_values_read_back(words, numbers):
    assert text.parse_attribute(text.format_attribute(words, A.STRINGS), A.STRINGS) == words
    assert A(floats=text.parse_attribute(text.format_attribute(numbers, A.FLOATS), A.FLOATS)).floats == numbers


@pytest.mark.parametrize(
    ("typed", "shape"),
    [
        ("1, seq", (1, "seq")),
        ("[batch 3 ? -1]", ("batch", 3, None, None)),
        ("1x3x8", (1, 3, 8)),
        ("batch × 3", ("batch", 3)),
        ("max(a, b), past + seq", ("max(a, b)", "past + seq")),
        ("[]", ()),
        ("", None),
    ],
)
def test_shapes(typed, shape):
    assert text.parse_shape(typed) == shape == text.parse_shape(text.format_shape(shape))


def test_choices_follow_the_opset():
    assert ("float16", 10) in text.attribute_choices(operators.find("Cast"), "to")
    assert "bfloat16" not in dict(text.attribute_choices(operators.find("Cast", opset=9), "to"))
    assert list(dict(text.attribute_choices(operators.find("Pad", opset=13), "mode"))) == [
        "constant",
        "reflect",
        "edge",
    ]


def test_every_default_is_among_its_choices():
    for schema in (version for each in operators.list() for version in operators.versions(each.name, each.domain)):
        for name, spec in schema.attributes.items():
            choices = [value for _, value in text.attribute_choices(schema, name)]
            assert not choices or spec.default in (None, "foward", *choices), (schema, name)  # GRU 1 has that typo
