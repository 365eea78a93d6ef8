"""Names as text. Protobuf returns bytes for a string field that is not UTF-8."""

from collections.abc import Iterable


def text(field: str | bytes) -> str:
    return field if isinstance(field, str) else field.decode("utf-8", "backslashreplace")


def texts(field: Iterable[str | bytes]) -> tuple[str, ...]:
    return tuple([item if type(item) is str else text(item) for item in field])


def canonical_domain(domain: str | bytes) -> str:
    """The default domain has two spellings."""
    return "" if domain == "ai.onnx" else text(domain)
