"""Schemas by domain, name and opset."""

import builtins
from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import DTypeLike
from onnx import defs

from onnxlens.core.errors import EditError, NotFoundError
from onnxlens.core.graph.elements import find_element
from onnxlens.core.graph.index import GraphNode
from onnxlens.core.graph.tensors import TensorStore
from onnxlens.core.graph.text import canonical_domain
from onnxlens.core.graph.types import UNKNOWN, ValueType
from onnxlens.core.operators import sources
from onnxlens.core.operators.attributes import make_attribute
from onnxlens.core.operators.schema import Schema
from onnxlens.core.operators.usage import check_attributes, check_counts, check_types, parse_type
from onnxlens.core.wording import quoted

STANDARD_DOMAINS = ("", "ai.onnx.ml", "ai.onnx.training", "ai.onnx.preview", "ai.onnx.preview.training")


class Registry:
    """The operators of ONNX and of ONNX Runtime, and those that you register."""

    def __init__(self) -> None:
        self._found: dict[tuple[str, str, int | None], Schema | None] = {}
        self._custom: dict[tuple[str, str], list[Schema]] = {}
        self._revision = 0

    def find(self, name: str, domain: str = "", opset: int | None = None) -> Schema | None:
        """The version of an operator that holds at `opset`, by default the newest. None if there is none."""
        key = (name, domain, opset)
        if key not in self._found:
            self._found[key] = self._search(name, canonical_domain(domain), opset)
        return self._found[key]

    def _search(self, name: str, domain: str, opset: int | None) -> Schema | None:
        if custom := _latest(self._custom.get((domain, name), []), opset):
            return custom
        if standard := sources.onnx_schema(name, domain, opset):
            return sources.from_onnx(standard)
        return _latest(sources.runtime_schemas().get((domain, name), []), opset)

    def versions(self, name: str, domain: str = "") -> list[Schema]:
        """Every version of an operator, oldest first."""
        found: list[Schema] = []
        opset = None
        while schema := self.find(name, domain, opset):
            found.insert(0, schema)
            opset = schema.since_version - 1
        return found

    def list(self, domain: str | None = None, opset: int | None = None) -> list[Schema]:
        """The operators of one domain or of all, as they are at `opset`, by domain and name. None is deprecated."""
        keys = {(each.domain, each.name) for each in defs.get_all_schemas()}
        keys |= {*sources.runtime_schemas(), *self._custom}
        wanted = sorted(key for key in keys if domain is None or key[0] == canonical_domain(domain))
        return [schema for home, name in wanted if (schema := self.find(name, home, opset)) and not schema.deprecated]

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
    ) -> Schema:
        """Describe a custom operator, so that its nodes are checked and get forms. Open models follow.

        Inputs and outputs are names, or map names to a dtype's name or a key of `types`. A name that ends in '?' is
        optional and one that ends in '*' is variadic. An attribute is given as its default, or as a type such as
        `int` or `list[float]`, which makes it required unless its name ends in '?'.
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
        others = [each for each in self._custom.get((schema.domain, name), []) if each.since_version != since_version]
        self._custom[schema.domain, name] = sorted([*others, schema], key=lambda each: each.since_version)
        self._found.clear()
        self._revision += 1
        return schema


operators = Registry()


def _latest(versions: list[Schema], opset: int | None) -> Schema | None:
    return next((each for each in reversed(versions) if opset is None or each.since_version <= opset), None)


def _input_type(kind: DTypeLike | None) -> ValueType:
    if kind is None:
        return UNKNOWN
    if element := find_element(kind):
        return ValueType("tensor", element.code)
    if (parsed := parse_type(str(kind))) is UNKNOWN:
        raise NotFoundError(f"{quoted(str(kind))} is not a type of ONNX.")
    return parsed


def registry_revision() -> int:
    """Rises when a schema is registered."""
    return operators._revision


def schema_of(node: GraphNode) -> Schema | None:
    return operators.find(node.op_type, node.domain, node.scope.opset(node.domain))


def newest_opset(domain: str) -> int | None:
    """The highest version that the installed onnx defines for one of its own domains."""
    versions = defs.C.schema_version_map().get(domain)
    return None if versions is None else int(versions[1])


def absence(name: str, domain: str, opset: int | None) -> str:
    """Why there is no such operator, and what may have been meant."""
    import difflib

    if versions := operators.versions(name, domain):
        first = next((each for each in versions if each.source == "onnx"), versions[0])
        return f"{name} does not exist at opset {opset}. It exists from opset {first.since_version} on."
    known = operators.list()
    sentence = f"There is no operator {quoted(name)} in {quoted(domain or 'ai.onnx')}."
    if elsewhere := next((each for each in known if each.name == name), None):
        return f"{sentence} There is one in '{elsewhere.domain or 'ai.onnx'}'."
    names = {each.name.lower(): each.name for each in known if each.domain == domain}
    close = difflib.get_close_matches(name.lower(), names, n=1, cutoff=0.75)
    close = close or sorted((each for each in names if len(name) > 3 and each.startswith(name.lower())), key=len)
    return f"{sentence} Did you mean {names[close[0]]}?" if close else sentence
