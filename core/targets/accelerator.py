"""A target that a user describes in a TOML file."""

import difflib
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from onnx import TensorProto

from onnxlens.core.errors import LoadError
from onnxlens.core.files.decoding import decode
from onnxlens.core.files.disk import cause, open_regular
from onnxlens.core.graph.elements import element_name, element_named
from onnxlens.core.graph.text import canonical_domain
from onnxlens.core.graph.types import UNKNOWN, ValueType
from onnxlens.core.operators.schema import parameter_at
from onnxlens.core.operators.schemas import STANDARD_DOMAINS, absence, schemas
from onnxlens.core.operators.usage import allowed_types
from onnxlens.core.targets.target import UNSURE, Fault, Target, Use
from onnxlens.core.wording import listing, one_line, quoted

FORMAT = 1
_KEYS = ("version", "name", "operators", "types", "opsets", "ir_version", "static_shapes")
_LARGEST = 2**20
_CONTROLS = ({TensorProto.BOOL}, {TensorProto.INT64}, {TensorProto.INT32, TensorProto.INT64})
Elements = tuple[int, ...] | None  # None: any


class Accelerator(Target):
    def __init__(self, path: Path) -> None:
        try:
            with open_regular(path) as file:
                data = file.read(_LARGEST + 1)
            if len(data) > _LARGEST:
                raise ValueError("it is over 1 MB, and so no list of operators")
            self._take(tomllib.loads(decode(data)), path.stem)
        except (OSError, ValueError, RecursionError) as error:
            reason = cause(error) if isinstance(error, OSError) else one_line(str(error).rstrip("."))
            if isinstance(error, tomllib.TOMLDecodeError):
                reason = f"it is not TOML. {reason}"
            reason += "." * (not reason.endswith("?"))
            raise LoadError(f"The target {quoted(path.name)} cannot be read: {reason}") from None

    def _take(self, given: dict[str, Any], stem: str) -> None:
        if (version := _number(given.get("version", FORMAT), "version")) > FORMAT:
            raise ValueError(f"its format is version {version}, and this onnxlens reads version {FORMAT}")
        for key in (each for each in given if each not in _KEYS):
            close = difflib.get_close_matches(key.lower(), _KEYS, 1)
            hint = f"Did you mean {close[0]}?" if close else f"The keys are {listing(_KEYS)}"
            raise ValueError(f"it has an unknown key, {quoted(key)}. {hint}")
        if not given.keys() - {"version", "name"}:
            raise ValueError(f"it sets none of {listing(_KEYS[2:])}")
        name, static = given.get("name", stem), given.get("static_shapes", False)
        if not isinstance(name, str) or not name.strip():
            raise ValueError(f"name must be a text in quotes, not {name!r}")
        if not isinstance(static, bool):
            raise ValueError(f"static_shapes must be true or false, without quotes, not {static!r}")
        ir_version = _number(given["ir_version"], "ir_version") if "ir_version" in given else None
        super().__init__(one_line(name.strip(), 60), ir_version, _opsets(given.get("opsets", {})), static)
        self._elements = _elements(given["types"], "types") if "types" in given else None
        self._operators = dict(self._listed(given["operators"])) if "operators" in given else None

    def _listed(self, given: Any) -> Iterator[tuple[tuple[str, str], Elements]]:
        if isinstance(given, list) and all(isinstance(each, str) for each in given):
            given = dict.fromkeys(given, True)
        if not isinstance(given, dict):
            raise ValueError('operators must be a list such as ["Conv", "Relu"], or a table')
        for key, types in _flat(given):
            if key in _KEYS:
                raise ValueError(f"{key} stands under [operators], and must come before it")
            domain, _, name = key.strip().rpartition(".")
            if (domain := canonical_domain(domain)) in STANDARD_DOMAINS and not schemas.find(name, domain):
                reason = absence(name, domain, None)
                raise ValueError(reason[0].lower() + reason[1:])
            if types is not False:
                yield (domain, name), self._elements if types is True else _elements(types, key)

    def fault(self, use: Use) -> Fault | None:
        key, operator = (use.domain, use.op_type), one_line(use.operator, 120)
        if self._operators is not None and key not in self._operators:
            return Fault("target-operator", f"{self.title} has no {operator}.")
        elements = self._elements if self._operators is None else self._operators[key]
        data = list(_data_types(use)) if elements else []
        for given in data:
            held = given
            while held.inner:
                held = held.inner
            if elements and given is not UNKNOWN and held.element not in elements:
                others = listing([*map(element_name, elements)], 6)
                return Fault("target-type", f"{self.title} has no {operator} on {given}, only on {others}.")
        if UNKNOWN in data:
            return Fault(UNSURE, f"it is not known whether {self.title} takes it, since its types are not known.")
        return None


def _data_types(use: Use) -> Iterator[ValueType]:
    """Without the indices, sizes and conditions, whose types ONNX fixes."""
    schema = schemas.find(use.op_type, use.domain, use.opset)
    for side, types in (("inputs", use.inputs), ("outputs", use.outputs)):
        for position, given in enumerate(types):
            parameter = parameter_at(getattr(schema, side, ()), position)
            allowed = allowed_types(schema, parameter.type) if schema and parameter else ()
            if given and {each.element for each in allowed} not in _CONTROLS:
                yield given


def _flat(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """To TOML, the dots of a domain that is not in quotes open tables."""
    for key, value in table.items():
        if isinstance(value, dict) and value:
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _number(given: Any, key: str) -> int:
    if type(given) is not int or not 1 <= given < 2**31:
        raise ValueError(f"{key} must be a whole number from 1 on, not {given!r}")
    return given


def _opsets(given: Any) -> dict[str, tuple[int, int]]:
    found = {}
    for domain, limits in _flat(given) if isinstance(given, dict) else [("", given)]:
        if domain in _KEYS:
            raise ValueError(f"{domain} stands under [opsets], and must come before it")
        ends = [_number(each, "an opset") for each in (limits if isinstance(limits, list) else [1, limits])]
        if len(ends) != 2 or ends[0] > ends[1]:
            raise ValueError(f"opsets are the newest one, or the oldest and the newest as in [11, 17], not {limits!r}")
        found[canonical_domain(domain)] = ends[0], ends[1]
    return found


def _elements(given: Any, key: str) -> Elements:
    if not isinstance(given, list) or not given:
        raise ValueError(f'{one_line(key, 120)} must be a list of types such as ["float32", "int8"], not {given!r}')
    found = []
    for name in given:
        if not (element := element_named(str(name).strip())):
            raise ValueError(f"{name!r} in {one_line(key, 120)} is no type. Types are named like float16 and uint8")
        found.append(element.code)
    return tuple(dict.fromkeys(found))
