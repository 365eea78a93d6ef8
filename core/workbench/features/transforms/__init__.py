"""Transforms as a person meets them: a dialog, work in the background, and a report."""

from typing import Any

from onnxlens.core.workbench.context import Workbench
from onnxlens.core.workbench.features.transforms.commands import COMMANDS

__all__ = ["COMMANDS", "attach"]


def attach(bench: Workbench) -> None:
    def transform(recipes: list[Any]) -> None:
        from onnxlens.core.workbench.features.transforms.launching import launch

        launch(bench, recipes)

    bench.transform = transform
