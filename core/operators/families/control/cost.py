"""How often a graph is run."""

from onnxlens.core.graph.index import Scope
from onnxlens.core.operators.cost_context import CostContext, repeats_rule
from onnxlens.core.operators.facts import Fact

repeats_rule("If")(lambda node: 1)


@repeats_rule("Loop")
def loop_trips(node: CostContext) -> int | None:
    trips, starts = _number(node.fact(0)), _number(node.fact(1)) if node.has(1) else 1
    if node.has(0) and (starts == 0 or (trips is not None and trips <= 0)):
        return 0
    body = node.node.subgraphs[0]
    goes_on = _hands_condition_back(body) or _number(node.fact_of(body, next(iter(body.outputs), "")))
    return trips if starts and goes_on else None


@repeats_rule("Scan", since=9)
def scan_length(node: CostContext) -> int | None:
    size = node.shape(len(node.inputs) - 1)[(node.attribute("scan_input_axes") or [0])[-1]]
    return size if isinstance(size, int) else None


def _number(fact: Fact) -> int | None:
    return first if fact.items and isinstance(first := fact.items[0], int) else None


def _hands_condition_back(body: Scope) -> bool:
    names = body.outputs.names[:1]
    while names and (node := body.producer(names[-1])) and node.op_type == "Identity":
        if not node.inputs or node.inputs[0] in names:
            break
        names.append(node.inputs[0])
    return bool(names) and names[-1:] == body.inputs.names[1:2]
