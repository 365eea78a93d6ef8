"""What a build of ONNX Runtime has: asked of an installed one, or read from releases.json."""

import json
from functools import cache
from pathlib import Path
from typing import Any

from onnx import NodeProto, TensorProto, helper

from onnxlens.core.engines.process import Process, RuntimeFailedError, borrowed
from onnxlens.core.engines.runtime import Runtime
from onnxlens.core.engines.worker import CPU, MODEL
from onnxlens.core.errors import RunError
from onnxlens.core.operators.schemas import STANDARD_DOMAINS
from onnxlens.core.progress import Progress

# "release", "ir_version", "opsets" by domain, "mixes_opsets", and "operators", as the worker's `_describe` gives them.
Table = dict[str, Any]
STORED = Path(__file__).with_name("releases.json")
FORMAT = 1
_NO_LIMIT = 1000


def ask_for_table(runtime: Runtime, progress: Progress) -> Table:
    with borrowed(runtime._python, progress) as process:
        if runtime.provider not in (providers := process.about["providers"]):
            raise RunError(f"That ONNX Runtime has no {runtime.provider}, only {', '.join(providers)}.")
        try:
            table = process.ask({"task": "describe", "provider": runtime.provider}, progress, runtime.timeout)
        except RunError as error:  # the OpenVINO build crashes when it is asked for its kernels
            version = process.about["version"]
            if (release := ".".join(version.split(".")[:2])) not in limits():
                raise RunError(
                    f"This build does not list its kernels, and there is no table for {release}. {error}"
                ) from None
            return stored_table(release) | {"release": version, "is_stored": True}
        newest = {each: _newest(process, each, progress) for each in (None, *STANDARD_DOMAINS, "com.microsoft")}
        table |= {"release": process.about["version"], "ir_version": newest.pop(None)}
        # Softmax has no float16 kernel in the builds that spell an operator out for its own opset, not the model's.
        table["mixes_opsets"] = not _loads(process, [helper.make_node("Softmax", ["x"], ["y"])], {"": 18}, 8, progress)
        return table | {"opsets": {domain: version for domain, version in newest.items() if version}}


def _loads(
    process: Process, nodes: list[NodeProto], opsets: dict[str, int], ir_version: int, progress: Progress
) -> bool:
    """No call tells a build's limits, so tiny models are tried."""
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT16, [1, 2]) for name in "xy")
    imports = [helper.make_opsetid(*each) for each in opsets.items()]
    graph = helper.make_graph(nodes, "probe", [x], [y if nodes else x])
    model = helper.make_model(graph, ir_version=ir_version, opset_imports=imports)
    (process.folder / MODEL).write_bytes(model.SerializeToString())
    try:
        process.ask({"task": "load", "provider": CPU, "level": "none", "threads": 1}, progress)
    except RuntimeFailedError as failure:
        if failure.kind != "error":
            raise
        return False
    return True


def _newest(process: Process, domain: str | None, progress: Progress) -> int | None:
    """Of a domain's opsets, or with None of the IR versions."""

    def loads(version: int) -> bool:
        if domain is None:
            return _loads(process, [], {"": 13}, version, progress)
        return _loads(process, [], {"": 13} | {domain: version}, 7, progress)

    if loads(_NO_LIMIT):
        return None
    version = {None: 7, "": 13}.get(domain, 0)
    while loads(version + 1):
        version += 1
    return version


def packed(tables: list[Table]) -> str:
    """Each release holds only the rows that differ from the one before, and a list of types is written once."""
    lists: dict[str, int] = {}

    def numbered(types: dict[str, str]) -> dict[str, int]:
        return {key: lists.setdefault(names, len(lists)) for key, names in types.items()}

    def lines(items: Any) -> str:
        return ",\n".join(json.dumps(each, separators=(",", ":")) for each in items)

    releases, before = [], dict[str, Any]()
    for table in tables:
        rows = table["operators"]
        changed: list[Any] = [[key, None] for key in sorted(before.keys() - rows.keys())]
        for key, (*head, types, kernels) in sorted(rows.items()):
            if rows[key] != before.get(key):
                changed.append([key, [*head, numbered(types), [*map(numbered, kernels)]]])
        header = json.dumps({key: table[key] for key in ("release", "ir_version", "opsets", "mixes_opsets")})
        releases.append(f'{header[:-1]}, "changes": [\n{lines(changed)}\n]}}')
        before = rows
    joined = ",\n".join(releases)
    return f'{{"version": {FORMAT}, "releases": [\n{joined}\n], "types": [\n{lines(lists)}\n]}}\n'


@cache
def _stored() -> dict[str, Any]:
    stored: dict[str, Any] = json.loads(STORED.read_bytes())
    assert stored["version"] == FORMAT
    return stored


def limits() -> dict[str, tuple[int, int]]:
    """The newest IR version and opset of each release, such as '1.16'. The oldest comes first."""
    rows = _stored()["releases"]
    return {each["release"].rpartition(".")[0]: (each["ir_version"], each["opsets"][""]) for each in rows}


def stored_table(release: str) -> Table:
    def named(types: dict[str, int]) -> dict[str, str]:
        return {key: _stored()["types"][number] for key, number in types.items()}

    history = _stored()["releases"][: [*limits()].index(release) + 1]
    rows = {key: row for each in history for key, row in each["changes"]}
    operators = {key: [*row[:-2], named(row[-2]), [*map(named, row[-1])]] for key, row in rows.items() if row}
    return {key: value for key, value in history[-1].items() if key != "changes"} | {"operators": operators}
