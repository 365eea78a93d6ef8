"""Laws 1 to 3 on variations of onnx's conformance cases. support/differential.py holds its own nodes to them too."""

import pytest
from onnx import defs

from onnxlens.core.operators.record import operator_named
from support.node_cases import conformance_cases
from support.operator_laws import assert_lawful

OPERATORS = sorted({(schema.domain, schema.name) for schema in defs.get_all_schemas()})


@pytest.mark.parametrize("key", OPERATORS, ids=lambda key: f"{operator_named(*key).family}-{key[1]}")
def test_an_operator_keeps_the_laws(key):
    if key not in conformance_cases():
        pytest.skip("onnx has no small conformance case of this operator alone")
    assert_lawful(conformance_cases()[key], 25)
