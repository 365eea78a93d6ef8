"""The costs of some nodes, with what could not be counted kept apart from zero."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from onnxlens.core.operators.notation import amount
from onnxlens.core.wording import byte_size


class Amount(NamedTuple):
    least: int = 0
    complete: bool = True

    @property
    def exact(self) -> int | None:
        return self.least if self.complete else None

    def times(self, factor: int | None) -> "Amount":
        if factor is None:
            return self if self == Amount() else UNKNOWN
        return Amount(self.least * factor, self.complete)

    def text(self, in_bytes: bool = False) -> str:
        spelled = byte_size(self.least) if in_bytes else amount(self.least).replace("B", "G")
        return spelled if self.complete else f"≥ {spelled}" if self.least else "unknown"


UNKNOWN = Amount(0, complete=False)


def summed(amounts: Iterable[Amount]) -> Amount:
    listed = list(amounts)
    return Amount(sum(each.least for each in listed), all(each.complete for each in listed))


def largest(amounts: Iterable[Amount]) -> Amount:
    listed = list(amounts)
    return Amount(max((each.least for each in listed), default=0), all(each.complete for each in listed))


@dataclass(frozen=True, slots=True, repr=False)
class Tally:
    """`macs` and `peak_memory` are None where a part of them is unknown."""

    parameters: int = 0
    bytes: int = 0  # of the parameters
    _macs: Amount = Amount()  # noqa: RUF009 (a tuple)
    _memory: Amount = Amount()  # noqa: RUF009
    _nodes: int = 1

    @property
    def macs(self) -> int | None:
        return self._macs.exact

    @property
    def counted_macs(self) -> int:
        """Those that are known: a lower bound."""
        return self._macs.least

    @property
    def peak_memory(self) -> int | None:
        """The most bytes of activations that are held at once, by the whole model, while these nodes run."""
        return self._memory.exact

    def _cells(self) -> list[str]:
        return [amount(self.parameters), byte_size(self.bytes), self._macs.text(), self._memory.text(in_bytes=True)]

    def __repr__(self) -> str:
        return "{} parameters ({}), {} multiply-accumulates, {} of activations at the peak".format(*self._cells())


def together(tallies: Iterable[Tally]) -> Tally:
    listed = list(tallies)
    return Tally(
        sum(each.parameters for each in listed),
        sum(each.bytes for each in listed),
        summed(each._macs for each in listed),
        largest(each._memory for each in listed),
        sum(each._nodes for each in listed),
    )
