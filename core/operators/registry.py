"""The public `operators`."""

import builtins
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from numpy.typing import DTypeLike

from onnxlens.core.errors import EditError, NotFoundError
from onnxlens.core.graph.elements import find_element
from onnxlens.core.graph.tensors import TensorStore
from onnxlens.core.graph.text import canonical_domain
from onnxlens.core.graph.types import UNKNOWN, ValueType
from onnxlens.core.operators import sources
from onnxlens.core.operators.attributes import make_attribute
from onnxlens.core.operators.schema import Schema
from onnxlens.core.operators.schemas import absence, schemas
from onnxlens.core.operators.usage import check_attributes, check_counts, check_types, parse_type
from onnxlens.core.operators.user_rules import add_user_rules
from onnxlens.core.wording import quoted

UserRule = Callable[[Any], Any] | None


class Registry:
    """The operators of ONNX and of ONNX Runtime, and those that you register."""

    def find(self, name: str, domain: str = "", opset: int | None = None) -> Schema | None:
        """The version of an operator that holds at `opset`, by default the newest. None if there is none."""
        return schemas.find(name, domain, opset)

    def versions(self, name: str, domain: str = "") -> list[Schema]:
        """Every version of an operator, oldest first."""
        return schemas.versions(name, domain)

    def list(self, domain: str | None = None, opset: int | None = None) -> list[Schema]:
        """The operators of one domain or of all, as they are at `opset`, by domain and name. None is deprecated."""
        return schemas.list(domain, opset)

    def check(
        self,
        name: str,
        inputs: Sequence[DTypeLike | None],
        attributes: Mapping[str, Any] | None = None,
        *,
        outputs: int | None = None,
        domain: str = "",
        opset: int | None = None,
    ) -> builtins.list[str]:
        """What is wrong with this use of an operator, a sentence each. `inputs` are dtypes; None omits one."""
        schema = self.find(name, domain, opset)
        if schema is None:
            return [absence(name, canonical_domain(domain), opset)]
        protos, sentences = [], []
        for key, value in (attributes or {}).items():
            spec = schema.attributes.get(key)
            try:
                protos.append(make_attribute(key, value, spec.kind if spec else None, TensorStore()))
            except EditError as error:
                sentences.append(str(error))
        if outputs is None:
            outputs = max(1, sum(each.option != "optional" for each in schema.outputs))
        objections = check_counts(schema, [kind is not None for kind in inputs], [True] * outputs)
        objections += [
            each
            for each in check_attributes(schema, protos)
            if not sentences or each.attribute in {proto.name for proto in protos}
        ]
        objections += check_types(schema, [_input_type(kind) for kind in inputs])[0]
        return sentences + [f"{name}: {objection.text}" for objection in objections]

    def register(
        self,
        name: str,
        domain: str,
        *,
        inputs: Sequence[str] | Mapping[str, str],
        outputs: Sequence[str] | Mapping[str, str],
        attributes: Mapping[str, Any] | None = None,
        types: Mapping[str, Sequence[str]] | None = None,
        since_version: int = 1,
        description: str = "",
        kernel: UserRule = None,
        shapes: UserRule = None,
        check: UserRule = None,
        cost: UserRule = None,
        upgrade: UserRule = None,
        downgrade: UserRule = None,
        category: str | None = None,
        traits: Sequence[str] | None = None,
    ) -> Schema:
        """Describe a custom operator, so that its nodes are checked and get forms. Open models follow.

        Inputs and outputs are names, or map names to a dtype's name or a key of `types`. A name that ends in '?' is
        optional and one that ends in '*' is variadic. An attribute is given as its default, or as a type such as
        `int` or `list[float]`, which makes it required unless its name ends in '?'.

        Each rule takes the node. `kernel` returns the function that computes, `shapes` a shape for each output and
        `cost` the multiply-accumulates. `check` raises ValueError for a node that cannot run. `upgrade` and `downgrade`
        rewrite a node that comes from the version before this one, or goes back to it.
        """
        schema = Schema(
            name,
            canonical_domain(domain),
            since_version,
            sources.custom_parameters(inputs),
            sources.custom_parameters(outputs),
            {spec.name: spec for spec in (sources.custom_attribute(*item) for item in (attributes or {}).items())},
            {key: tuple(allowed) for key, allowed in (types or {}).items()},
            description,
            source="custom",
        )
        for parameter in (*schema.inputs, *schema.outputs):
            for kind in schema.type_constraints.get(parameter.type, [parameter.type]):
                if kind and parse_type(kind) is UNKNOWN:
                    raise EditError(f"{quoted(kind)}, given for {quoted(parameter.name)}, is not a type.")
        rules = {"kernel": kernel, "shapes": shapes, "check": check, "cost": cost}
        add_user_rules(schema, category, traits, **rules, upgrade=upgrade, downgrade=downgrade)
        schemas.add(schema)
        return schema


operators = Registry()


def _input_type(kind: DTypeLike | None) -> ValueType:
    if kind is None:
        return UNKNOWN
    if element := find_element(kind):
        return ValueType("tensor", element.code)
    if (parsed := parse_type(str(kind))) is UNKNOWN:
        raise NotFoundError(f"{quoted(str(kind))} is not a type of ONNX.")
    return parsed
