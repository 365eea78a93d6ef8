"""Runs a PyTorch module once, and records what goes into and comes out of each module inside it."""

import dataclasses
import inspect
import linecache
import sys
import weakref
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch

from onnxlens.core.analysis.numerics.recording import Record, Recording, plain
from onnxlens.core.errors import CancelledError, RunError
from onnxlens.core.operators.values import Value
from onnxlens.core.progress import Progress
from onnxlens.core.wording import count, listing, one_line, quoted

_TORCH = str(Path(torch.__file__).parent / "_")[:-1]
_Parameter = inspect.Parameter


def record(module: Any, inputs: Mapping[str, Value], progress: Progress) -> Recording:
    """`inputs` are in the model's order. The module runs as in evaluation mode, and is left as it was."""
    module = getattr(module, "_orig_mod", module)  # what torch.compile has wrapped
    if any(map(torch.nn.parameter.is_lazy, [*module.parameters(), *module.buffers()])):
        raise RunError("The module has lazy parameters, which a run would fill at random. Load its weights first.")
    recorder = _Recorder(module, progress)
    if any(each.training for each in module.modules()):
        recorder.recording.remarks.append("The module is in training mode, and was run as in evaluation mode.")
    like = next((each for each in module.parameters() if each.is_floating_point()), None)
    # In inference mode, a tensor does not tell when it is changed in place.
    with torch.inference_mode(False), torch.no_grad(), torch.random.fork_rng(devices=[]), _left_as_it_was(module):
        tensors = {name: _tensor(name, value, like) for name, value in inputs.items()}
        in_order, by_name = _arguments(module, tensors, recorder.recording.remarks)
        for each in module.modules():
            each.training = False
            if each is not module and not isinstance(each, torch.jit.ScriptModule):  # which takes no hooks
                each.register_forward_pre_hook(recorder.enter, with_kwargs=True)
                each.register_forward_hook(recorder.leave)
        try:
            recorder.finish(module(*in_order, **by_name))
        except CancelledError:
            raise
        except Exception as error:
            place = f" in {quoted(recorder.stack[-1])}" * bool(recorder.stack[-1])
            reason = one_line(f"{type(error).__name__}: {error}", 400).rstrip(".")
            raise RunError(f"The module failed{place} on these inputs. {reason}.") from error
    return recorder.recording


@contextmanager
def _left_as_it_was(module: Any) -> Iterator[None]:
    """Attributes, and with them the mode and the hooks; buffers; and a table whose rows a lookup shortens."""
    states = [vars(each) for each in module.modules()]
    holders = [*states, *(item for state in states for item in state.values() if isinstance(item, dict | list | set))]
    contents = [(each, each.copy()) for each in holders]
    written = [*module.buffers(), *(each.weight for each in module.modules() if getattr(each, "max_norm", None))]
    tensors = [(each, each.detach().clone()) for each in written]
    try:
        yield
    finally:
        for holder, before in contents:
            if isinstance(holder, list):
                holder[:] = before
            else:
                holder.clear()
                holder.update(before)
        for tensor, before in tensors:
            if tensor.layout == torch.strided and not torch.equal(tensor, before):
                tensor.data = before if tensor.shape != before.shape else tensor.data.copy_(before)


def _tensor(name: str, value: Value, like: Any) -> Any:
    """A copy, on the module's device and with floats of its precision."""
    if value is None or isinstance(value, list):
        return value and [_tensor(name, each, like) for each in value]
    if not isinstance(value, np.ndarray) or value.dtype == object:
        raise RunError(f"Input {quoted(name)} is no tensor of numbers, so a module cannot take it.")
    is_foreign = "float" in value.dtype.name and value.dtype.kind != "f"
    tensor = torch.from_numpy(np.array(value, np.float32 if is_foreign else value.dtype, order="C"))
    return tensor if like is None else tensor.to(like.device, like.dtype if tensor.is_floating_point() else None)


def keywords_of(module: Any) -> list[str]:
    return [each.name for each in _parameters(getattr(module, "_orig_mod", module))]


def _parameters(module: Any) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(module.forward).parameters.values())
    except ValueError:  # compiled code has no signature
        return [_Parameter("inputs", _Parameter.VAR_POSITIONAL)]


def _arguments(module: Any, inputs: dict[str, Any], remarks: list[str]) -> tuple[list[Any], dict[str, Any]]:
    """By keyword where `forward` has the name. The others fill its remaining places in order."""
    parameters = _parameters(module)
    kinds = {each.kind for each in parameters}
    places = [each for each in parameters if each.kind <= _Parameter.POSITIONAL_OR_KEYWORD]
    names = {each.name for each in (*places, *(p for p in parameters if p.kind is _Parameter.KEYWORD_ONLY))}
    by_name = {name: value for name, value in inputs.items() if name in names}
    rest = {name: value for name, value in inputs.items() if name not in names}
    if _Parameter.VAR_POSITIONAL not in kinds:
        if _Parameter.VAR_KEYWORD in kinds and not places:
            return [], inputs
        is_satisfied = all(each.name in by_name or each.default is not each.empty for each in places)
        if by_name and is_satisfied and rest and all(getattr(each, "numel", int)() == 0 for each in rest.values()):
            remarks.append(f"The module did not get {count(len(rest), 'empty input')}, for which it has no name.")
            rest = {}
    in_order, waiting = [], list(rest)
    for place in places:
        if place.name in by_name and (waiting or place.kind is _Parameter.POSITIONAL_ONLY):
            in_order.append(by_name.pop(place.name))
        elif waiting:
            in_order.append(rest[waiting.pop(0)])
    if waiting and _Parameter.VAR_POSITIONAL not in kinds:
        raise RunError(
            f"The module's forward has no place for {listing([*map(quoted, waiting)], 3)}. "
            "Compare with the module that was exported, or with one that wraps it and takes the model's inputs."
        )
    return [*in_order, *(rest[name] for name in waiting)], by_name


def _tensors_in(item: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Each with the key or the field that it is under."""
    if isinstance(item, torch.Tensor):
        if not item.is_nested:
            yield key, item
    elif isinstance(item, Mapping):
        for name, each in item.items():
            yield from _tensors_in(each, str(name))
    elif isinstance(item, list | tuple):
        for name, each in zip(getattr(item, "_fields", [""] * len(item)), item, strict=True):
            yield from _tensors_in(each, name)
    elif dataclasses.is_dataclass(item):
        for field in dataclasses.fields(item):
            yield from _tensors_in(getattr(item, field.name, None), field.name)


def _line(file: str, number: int) -> str:
    return f"{file}:{number}\n{linecache.getline(file, number).strip()}".rstrip()


def _definition(module: Any) -> str:
    """Where its `forward` is, unless that is PyTorch's own."""
    code = getattr(inspect.unwrap(module.forward), "__code__", None)
    if code is None or code.co_filename.startswith(_TORCH):
        return ""
    lines = range(code.co_firstlineno, code.co_firstlineno + 20)  # the first is that of a decorator
    defines = (n for n in lines if linecache.getline(code.co_filename, n).lstrip().startswith("def "))
    return _line(code.co_filename, next(defines, lines[0]))


def _call_site(callers: Sequence[Any]) -> str:
    """The innermost line of a `forward` that is not PyTorch's own."""
    frame: Any = sys._getframe()
    while frame and frame.f_code is not record.__code__:  # what is further out only asked for the comparison
        code = frame.f_code
        is_theirs = code.co_argcount and not code.co_filename.startswith(_TORCH) and code.co_name != "__call__"
        if is_theirs and any(frame.f_locals.get(code.co_varnames[0]) is each for each in callers):
            return _line(code.co_filename, frame.f_lineno)
        frame = frame.f_back
    return ""


class _Recorder:
    def __init__(self, root: Any, progress: Progress) -> None:
        self.recording, self.stack = Recording([]), [""]
        self._root, self._progress = root, progress
        self._calls: list[tuple[Any, str, Record | None]] = [(root, "", None)]  # with the call site and the first input
        self._paths: dict[int, list[str]] = {}
        for path, each in root.named_modules(remove_duplicate=False):
            self._paths.setdefault(id(each), []).append(path)
        self._seen: dict[int, tuple[Any, int, Record]] = {}
        self._labels = Counter[str]()

    def enter(self, module: Any, args: Any, kwargs: Any) -> None:
        self._progress.check()
        caller, paths = self.stack[-1], self._paths[id(module)]
        path = next((each for each in paths if each.startswith(f"{caller}.")), paths[0])  # a shared one has several
        site = _call_site([each for each, _, _ in self._calls])
        records = [self._note(each, f"input of {path}", caller, site) for _, each in _tensors_in([args, kwargs])]
        for each in records:
            each.enters.append(path)
        self.stack.append(path)
        self._calls.append((module, site, records[0] if records else None))

    def leave(self, module: Any, _: Any, returned: Any) -> None:
        path, (_, site, given) = self.stack.pop(), self._calls.pop()
        for _, tensor in _tensors_in(returned):
            source = _definition(module) or site
            record = self._note(tensor, path, path, source)
            if record is given:
                record = self._add(tensor, Record(path, record.array, path, source, repeats=record))
            elif not record.leaves and getattr(module, "running_mean", None) is not None:
                record.normalises = given
            record.leaves.append(path)

    def finish(self, returned: Any) -> None:
        for key, tensor in _tensors_in(returned):
            record = self._note(tensor, key or "result", "", _definition(self._root))
            record.value = record.value or key
            self.recording.results.append(record)

    def _note(self, tensor: Any, label: str, module: str, source: str) -> Record:
        """A tensor is recorded where it is first seen, and again once it has been changed in place."""
        known, version, record = self._seen.get(id(tensor), (None, 0, None))
        if record is None or known is None or known() is not tensor or version != _version(tensor):
            return self._add(tensor, Record(label, np.array(plain(tensor), order="C"), module, source))
        return record

    def _add(self, tensor: Any, record: Record) -> Record:
        self._labels[record.label] += 1
        record.label += f" ({self._labels[record.label]})" * (self._labels[record.label] > 1)
        self._seen[id(tensor)] = weakref.ref(tensor), _version(tensor), record
        self.recording.records.append(record)
        return record


def _version(tensor: Any) -> int:
    return -1 if tensor.is_inference() else int(tensor._version)
