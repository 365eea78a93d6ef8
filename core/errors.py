"""The errors that onnxlens raises on purpose. Each message is a sentence fit to show to the user as it is."""

from collections.abc import Sequence
from typing import Any


class Error(Exception):
    """Base of every error that onnxlens raises on purpose."""


class LoadError(Error):
    """A model, or data that belongs to it, could not be read."""


class SaveError(Error):
    """A file could not be written. What was at its path is still there."""


class EditError(Error):
    """An edit cannot be represented. The model is unchanged."""


class TransformError(EditError):
    """A transform cannot be done, and the model is unchanged. `nodes` are those in the way, if any are."""

    def __init__(self, message: str, nodes: Sequence[Any] = ()) -> None:
        super().__init__(message)
        self.nodes = list(nodes)


class NotFoundError(Error, KeyError):
    """A name means nothing in this model, or more than one thing."""

    def __str__(self) -> str:
        return Exception.__str__(self)  # KeyError would show the sentence in quotes


class InvalidModelError(Error):
    """The model has errors, which are in `problems`."""

    def __init__(self, message: str, problems: Sequence[Any] = ()) -> None:
        super().__init__(message)
        self.problems = list(problems)


class RunError(Error):
    """A run could not start or finish. `node` is the node at fault, if there is one."""

    def __init__(self, message: str, node: Any = None) -> None:
        super().__init__(message)
        self.node = node


class CancelledError(Error):
    """Long work was stopped on request."""
