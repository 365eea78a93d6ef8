"""What `onnxlens check` prints. It does without the option parser, which a plain command line never loads."""

from pathlib import Path

from onnxlens.cli.output import FOUND, say, show, show_json
from onnxlens.core.wording import count, one_line


def list_problems(file: Path, target: str | None, json: bool) -> int:
    """Gives the exit code."""
    from onnxlens.core.document.model import document_of, load

    model = load(file)
    model.target = target
    problems, checker = model.problems, document_of(model).checker
    watch = checker.watch
    about = {"target": watch.title, "verdict": watch.verdict(checker.findings())} if watch else {}
    errors = sum(problem.severity == "error" for problem in problems)
    if json:
        rows = [
            {
                "severity": each.severity,
                "code": each.code,
                "message": each.message,
                "node": each.node and each.node.name,
            }
            for each in problems
        ]
        show_json({"problems": rows, **about})
    else:
        for problem in problems:
            show(f"{problem.severity} [{problem.code}] {one_line(problem.message)}")
        tally = f"{count(errors, 'error')}, {count(len(problems) - errors, 'warning')}"
        verdict = ". {target}: {verdict}".format_map(about) if about else ""
        (say if problems else show)(f"{file.name}: {tally if problems else 'no problems'}{verdict}")
    return FOUND if errors else 0
