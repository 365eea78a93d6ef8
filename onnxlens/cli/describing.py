"""What `onnxlens info` prints. It does without the option parser, which a plain command line never loads."""

from collections import Counter
from pathlib import Path
from typing import Any

from onnxlens.cli.output import show, show_json, show_table
from onnxlens.core.wording import byte_size


def describe(file: Path, dims: dict[str, int], json: bool) -> None:
    facts = _facts(file, dims)
    spelled = facts.pop("spelled")
    if json:
        show_json(facts)
        return
    overview = {
        "Producer": f"{facts['producer']['name']} {facts['producer']['version']}".strip(),
        "IR version": str(facts["ir_version"]),
        "Opsets": ", ".join(f"{domain} {version}" for domain, version in facts["opsets"].items()),
        "Graph": facts["graph"],
        "Nodes": f"{facts['nodes']:,}",
        "Functions": f"{facts['functions']:,}" if facts["functions"] else "",
        "Weights": f"{facts['weights']:,} in {facts['tensors']:,} tensors, {byte_size(facts['weight_bytes'])}",
        **spelled,
        "Description": facts["doc_string"],
    }
    show_table([row for row in overview.items() if row[1]])
    lists = {
        "Inputs": [(each["name"], each["type"]) for each in facts["inputs"]],
        "Outputs": [(each["name"], each["type"]) for each in facts["outputs"]],
        "Metadata": list(facts["metadata"].items()),
        "Operators": [(name, f"{times:,}") for name, times in facts["operators"].items()],
    }
    for title, rows in lists.items():
        if rows:
            show(f"\n{title}")
            show_table(rows, indent=2)


def _facts(file: Path, dims: dict[str, int]) -> dict[str, Any]:
    from onnxlens.core.analysis.cost.cost import cost, open_dimensions
    from onnxlens.core.analysis.summary import summarise
    from onnxlens.core.document.model import document_of, load
    from onnxlens.core.graph.text import text

    model = load(file)
    index, sizes = document_of(model).index, dict.fromkeys(open_dimensions(model), 1) | dims
    counted = cost(model, sizes)
    macs, memory = counted._total._cells()[2:]
    given = ", ".join(f"{name}={size}" for name, size in list(sizes.items())[:6]) + ", …" * (len(sizes) > 6)
    proto, main, summary = index.proto, index.main, summarise(index)

    def value(name: str) -> dict[str, Any]:
        declared = main.declared_type(name)
        return {"name": name, "type": str(declared), "shape": declared.shape}

    operators = Counter(f"{node.domain}/{node.op_type}".lstrip("/") for node in index.nodes.values())
    return {
        "producer": {"name": text(proto.producer_name), "version": text(proto.producer_version)},
        "ir_version": proto.ir_version,
        "opsets": {domain or "ai.onnx": version for domain, version in index.opsets.items()},
        "graph": text(proto.graph.name),
        "doc_string": text(proto.doc_string),
        "metadata": {text(entry.key): text(entry.value) for entry in proto.metadata_props},
        "inputs": [value(name) for name in main.inputs if not main.has_initializer(name)],
        "outputs": [value(name) for name in main.outputs],
        "nodes": summary.nodes,
        "functions": len(index.function_scopes),
        "tensors": summary.tensors,
        "weights": summary.weights,
        "weight_bytes": summary.weight_bytes,
        "dims": sizes,
        **{key: getattr(counted, key) for key in ("parameters", "macs", "counted_macs", "peak_memory")},
        "spelled": {"MACs": macs + f"  (for {given})" * bool(given), "Peak memory": memory},
        "operators": dict(operators.most_common()),
    }
