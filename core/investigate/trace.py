"""Reads the JSON that ONNX Runtime's profiler writes."""

import json
import math
import re
from bisect import bisect_right
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from statistics import median
from typing import Any, NamedTuple

from onnxlens.core.operators.record import Trait, operator_named

_SUFFIX = "_kernel_time"
_LINE = re.compile(
    r'{"cat" : "(\w+)","pid" :\d+,"tid" :(\d+),"dur" :(\d+),"ts" :(\d+),"ph" : "X","name" :"(.*?)","args" :'
)
_DETAIL = re.compile(r'"(op_name|provider|node_index)" : "([^"]*)"')
_NAME = re.compile(r'("name" :")(.{0,2000}?)(","args" :)', re.DOTALL)


@dataclass(eq=False)
class TracedKernel:
    name: str
    op_type: str
    provider: str
    times: list[float] = field(default_factory=list)  # seconds in each run, without those of kernels inside it

    @property
    def seconds(self) -> float:
        return median(self.times)


class Trace(NamedTuple):
    kernels: list[TracedKernel]  # in the order in which they first start
    runs: list[float]  # seconds


class _Event(NamedTuple):
    start: float
    length: float
    thread: str
    fields: dict[str, Any]


def parse_json(text: str, make_object: Callable[[list[tuple[str, Any]]], Any] | None = None) -> Any:
    """Raises ValueError. ONNX Runtime may write names as they are, so that a quote or a backslash spoils its JSON."""
    if (events := _as_written(text)) is not None:
        return events
    try:
        try:
            return json.loads(text, object_pairs_hook=make_object)
        except json.JSONDecodeError:
            return json.loads(_NAME.sub(lambda found: found[1] + json.dumps(found[2])[1:-1] + found[3], text))
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _as_written(text: str) -> list[dict[str, Any]] | None:
    """What we need of a trace that is laid out as ONNX Runtime writes it, with an event on each line.

    Parsing all of a large one takes seconds, during which no other thread can run.
    """
    lines = text.strip().split("\n") if text.startswith("[") else []
    if len(lines) < 3 or (lines[0].strip(), lines[-1]) != ("[", "]"):
        return None
    events = []
    for line in lines[1:-1]:
        if (found := _LINE.match(line)) is None or "\\" in line:
            return None
        category, thread, length, start, name = found.groups()
        details = dict(_DETAIL.findall(line, found.end())) if name.endswith(_SUFFIX) else {}
        events.append(
            {
                "cat": category,
                "tid": thread,
                "dur": int(length),
                "ts": int(start),
                "ph": "X",
                "name": name,
                "args": details,
            }
        )
    return events


def events_in(data: Any) -> list[dict[str, Any]] | None:
    """None if it is no trace."""
    events = data.get("traceEvents") if isinstance(data, dict) else data
    if not isinstance(events, list) or not any(isinstance(each, dict) and "ph" in each for each in events):
        return None
    return [each for each in events if isinstance(each, dict)]


def read_trace(events: list[dict[str, Any]], may_be_empty: bool = False) -> Trace:
    """The first of several runs is cold, and is left out. Raises ValueError."""
    runs = _timed(each for each in events if each.get("name") == "model_run")
    calls = _timed(each for each in events if each.get("cat") == "Node" and str(each.get("name")).endswith(_SUFFIX))
    if not calls and not may_be_empty:
        raise ValueError("it has no kernel times. Run the session with enable_profiling, and then end_profiling")
    if not runs:
        raise ValueError("it holds no complete run. ONNX Runtime stops recording after a million events")
    runs = runs[1:] or runs
    starts: dict[str | None, tuple[list[float], list[int]]] = {}  # by thread, since runs may overlap
    for number, run in enumerate(runs):
        for thread in (run.thread, None):
            times, numbers = starts.setdefault(thread, ([], []))
            times.append(run.start)
            numbers.append(number)
    kernels: dict[tuple[str, str, str], TracedKernel] = {}
    around: dict[str, list[tuple[float, TracedKernel]]] = {}  # the Loops and Ifs that are running, with their ends
    for call in calls:
        times, numbers = starts.get(call.thread) or starts[None]
        place = bisect_right(times, call.start)
        number = numbers[place - 1]
        if not place or call.start > runs[number].start + runs[number].length:
            continue
        details = call.fields["args"] if isinstance(call.fields.get("args"), dict) else {}
        name, op_type = call.fields["name"].removesuffix(_SUFFIX), str(details.get("op_name", ""))
        key = (name, op_type, str(details.get("node_index")))
        if (kernel := kernels.get(key)) is None:
            kernel = kernels[key] = TracedKernel(name, op_type, str(details.get("provider", "")), [0.0] * len(runs))
        kernel.times[number] += call.length / 1e6
        outer = around.setdefault(call.thread, [])
        while outer and outer[-1][0] <= call.start:
            outer.pop()
        if outer:
            outer[-1][1].times[number] = max(0.0, outer[-1][1].times[number] - call.length / 1e6)
        if Trait.RUNS_GRAPHS in operator_named("", op_type).traits:
            outer.append((call.start + call.length, kernel))
    return Trace(list(kernels.values()), [run.length / 1e6 for run in runs])


def _timed(events: Iterable[dict[str, Any]]) -> list[_Event]:
    found = []
    for each in events:
        start, length = each.get("ts", ""), each.get("dur", "")
        if not all(type(number) in (int, float) and 0 <= number < math.inf for number in (start, length)):
            raise ValueError(f"its event {str(each['name'])[:120]!r} has no number for 'ts' or 'dur'")
        found.append(_Event(start, length, str(each.get("tid")), each))
    return sorted(found, key=lambda event: event.start)
