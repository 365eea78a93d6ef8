"""One owner for each fact, as far as a program can check it."""

import ast
import subprocess
import sys
from pathlib import Path

from onnx import defs

from onnxlens.assets import EXAMPLE_MODEL
from onnxlens.core.operators.choices import NEWEST_KNOWN
from onnxlens.core.operators.families import CATEGORIES
from onnxlens.core.operators.record import records

ROOT = Path(__file__).parent.parent
# These describe graphs, and so name operators as a pattern does.
PATTERNS = ("core/transform/passes/", "core/transform/simplify.py", "core/transform/batch_repairs.py", "core/build/")
PATTERNS += (
    "core/blocks/motifs.py",
    "core/patterns/idioms/",
    "core/patterns/parsing.py",
)  # the parser says which operator a sign stands for


def test_every_operator_of_onnx_has_a_record():
    known = {
        (each.domain, each.name) for each in defs.get_all_schemas_with_history() if each.since_version <= NEWEST_KNOWN
    }
    assert known - records().keys() == set()
    assert {record.category for record in records().values()} <= set(CATEGORIES)


def test_an_operators_rules_are_in_its_own_folder():
    """Only that folder is loaded when a rule is asked for."""
    for path in (ROOT / "core/operators/families").glob("*/*.py"):
        family = path.parent.name
        for call in (each for each in ast.walk(ast.parse(path.read_bytes())) if isinstance(each, ast.Call)):
            if getattr(call.func, "id", "").endswith(("_rule", "builtin", "plain", "grade", "needs", "_inputs")):
                texts = [each.value for each in call.args if isinstance(getattr(each, "value", None), str)]
                for name in " ".join(texts[:1]).split():
                    homes = {each.family for (_, own), each in records().items() if own == name}
                    assert family in homes or name.islower(), (path, name)


def test_no_list_of_operator_names_stands_outside_the_families_and_patterns():
    names, lists = {name for _, name in records()}, []
    for path in (each for folder in ("core", "viewer", "widgets") for each in (ROOT / folder).rglob("*.py")):
        place = path.relative_to(ROOT).as_posix()
        if place.startswith(("core/operators/families/", *PATTERNS)):
            continue
        for node in ast.walk(ast.parse(path.read_bytes())):
            items = getattr(node, "elts", None) or getattr(node, "keys", None) or [node]
            words = [
                word for each in items if isinstance(getattr(each, "value", None), str) for word in each.value.split()
            ]
            if len(words) > 1 and names.issuperset(words):
                lists.append(f"{place}:{node.lineno}")
    assert not lists, " ".join(lists)


def test_drawing_and_checking_a_model_loads_no_kernels(tmp_path):
    program = (
        "import sys, onnxlens\n"
        f"onnxlens.render({str(EXAMPLE_MODEL)!r}, 'm.svg')\n"
        "print(*(name.rpartition('.')[2] for name in sys.modules if '.families.' in name))"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True
    ).stdout.split()
    assert "shapes" in loaded
    assert [name for name in loaded if name.endswith(("kernels", "versions", "samples", "cost"))] == []
