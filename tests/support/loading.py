"""Whether real builds of ONNX Runtime load a model, beside what their targets say."""

import json
import os
import subprocess
import sys

import onnxlens
from onnxlens.core.document.model import document_of

# It runs in the other Python, and shares no code with the product. A line is printed for each file.
_PROGRAM = """
import json, sys, onnxruntime
onnxruntime.set_default_logger_severity(4)
for path in json.load(sys.stdin):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    try:
        onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"], enable_fallback=0)
        print("@" + json.dumps(""), flush=True)
    except Exception as error:
        print("@" + json.dumps(str(error) or "failed"), flush=True)
"""


def refusals(paths, python=None):
    """For each file the runtime's error, or '' if it loads."""
    found = []
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    while len(found) < len(paths):
        left = json.dumps([str(each) for each in paths[len(found) :]])
        command = [python or sys.executable, "-c", _PROGRAM]
        done = subprocess.run(command, input=left, capture_output=True, text=True, env=environment, errors="replace")
        found += [json.loads(line[1:]) for line in done.stdout.splitlines() if line.startswith("@")]
        assert done.returncode != 1, done.stderr
        found += ["crashed"] * (done.returncode != 0 and len(found) < len(paths))
    return found


def verdict(model):
    checker = document_of(model).checker
    return checker.watch.verdict(checker.findings())


def verdicts(paths, target):
    """The target is found once, since an installed one takes a process."""
    aimed = None
    for path in paths:
        model = onnxlens.load(path)
        if aimed is None:
            model.target, aimed = target, model
        else:
            document_of(model).checker.set_watch(document_of(aimed).checker.watch.on(document_of(model)))
        yield verdict(model), [each for each in model.problems if each.code.startswith("target-")]
