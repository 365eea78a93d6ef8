"""Lists the differences outside the graphs: opsets, properties, metadata and which functions there are."""

from collections.abc import Iterator, Mapping

from onnx import FunctionProto

from onnxlens.core.analysis.diff.correspondence import Correspondence
from onnxlens.core.analysis.diff.differences import Detail, Difference, Kind, What
from onnxlens.core.analysis.diff.other_fields import FieldSpeller, keyed
from onnxlens.core.edit.header import MODEL_FIELDS
from onnxlens.core.graph.index import ModelIndex, Scope
from onnxlens.core.graph.text import canonical_domain, text


def header_differences(pairs: Correspondence) -> Iterator[Difference]:
    def tables(index: ModelIndex, speller: FieldSpeller) -> dict[What, dict[str, str]]:
        proto = index.proto
        fields = {label: getattr(proto, name) for name, label in MODEL_FIELDS.items()}
        properties = {label: str(value) if isinstance(value, int) else text(value) for label, value in fields.items()}
        properties |= speller.fields(proto, (*MODEL_FIELDS, "graph", "functions", "opset_import", "metadata_props"))
        of_graph = {f"{key} (of the graph)": each for key, each in speller.entries(proto.graph.metadata_props).items()}
        functions = [(_function_title(body), "") for body in index.functions.values()]
        functions += [  # A broken file may define a function twice, and only the last one is paired.
            (_function_title(body), str(FieldSpeller(index.store).fields(body.proto)))
            for body in index.function_scopes
            if len(index.functions) < len(index.function_scopes) and body not in index.functions.values()
        ]
        return {
            "opset": speller.entries(proto.opset_import),
            "property": properties,
            "metadata": keyed([*speller.entries(proto.metadata_props).items(), *of_graph.items()]),
            "function": keyed(functions),
        }

    old, new = pairs.old, pairs.new
    before, after = map(tables, (old, new), pairs.spellers(old.main))
    for what in before:
        yield from _table_differences(what, before[what], after[what])
    for label, name in (("graph name", "name"), ("graph description", "doc_string")):
        if (texts := [text(getattr(each.proto.graph, name)) for each in (old, new)])[0] != texts[1]:
            yield Difference("renamed" if name == "name" else "described", "property", label, (Detail("", *texts[:2]),))


def _function_title(body: Scope) -> str:
    proto = body.proto
    assert isinstance(proto, FunctionProto)
    title = "/".join(filter(None, (canonical_domain(proto.domain), text(proto.name))))
    return f"{title}:{text(proto.overload)}" if proto.overload else title


def _table_differences(what: What, old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[Difference]:
    for key in {**old, **new}:
        if old.get(key) != new.get(key):
            kind: Kind = "added" if key not in old else "removed" if key not in new else "changed"
            detail = Detail("", old.get(key, ""), new.get(key, ""))
            yield Difference(kind, what, key, (detail,) * bool(detail.before or detail.after))
