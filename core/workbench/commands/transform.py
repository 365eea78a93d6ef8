"""The Transform menu."""

from onnxlens.core.workbench.commands.command import Menu

TRANSFORM: Menu = []
