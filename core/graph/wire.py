"""The few pieces of protobuf's wire format that are needed to step over tensor data and to put it back."""

from collections.abc import Callable, Iterator

VARINT, FIXED64, LENGTH, GROUP_START, GROUP_END, FIXED32 = range(6)
_LONGEST_HEADER = 20  # a tag and one more varint
_WINDOW = 16384

# Number, wire type, and the positions of the tag, the value and the end.
Field = tuple[int, int, int, int, int]


class WireError(Exception):
    """Bytes that are no protobuf message. `needed` is set if a field runs past the end: it is where that field ends."""

    def __init__(self, position: int, needed: int | None = None) -> None:
        super().__init__(position, needed)
        self.position = position
        self.needed = needed


def varint(number: int) -> bytes:
    encoded = bytearray()
    while number > 0x7F:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)


def header(number: int, length: int) -> bytes:
    """What stands before the bytes of a length-delimited field."""
    return varint(number << 3 | LENGTH) + varint(length)


def read_varint(data: bytes, position: int) -> tuple[int, int]:
    """The value and the position after it. IndexError if the data ends first, ValueError if it is too long."""
    value = 0
    for shift in range(0, 70, 7):
        byte = data[position]
        position += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, position
    raise ValueError("A varint has at most ten bytes.")


def fields(read: Callable[[int, int], bytes | memoryview], start: int, end: int) -> Iterator[Field]:
    """The fields of the message from `start` to `end`. Only a small window at each header is read."""
    window, base, refill = b"", start, start
    groups: list[tuple[int, int]] = []  # ONNX has none, but an unknown field may be one
    position = start
    while position < end:
        if position >= refill:
            window, base = bytes(read(position, min(_WINDOW, end - position))), position
            refill = end if base + len(window) == end else base + len(window) - _LONGEST_HEADER
        try:
            tag, at = window[position - base], position - base + 1
            if tag > 0x7F:
                tag, at = read_varint(window, at - 1)
            number, kind, length = tag >> 3, tag & 7, 0
            if kind == LENGTH:
                length, at = window[at], at + 1
                if length > 0x7F:
                    length, at = read_varint(window, at - 1)
            elif kind == VARINT:
                length = read_varint(window, at)[1] - at
            elif kind in (FIXED32, FIXED64):
                length = 4 if kind == FIXED32 else 8
        except IndexError:
            raise WireError(position, end + 1) from None
        except ValueError:
            raise WireError(position) from None
        stop = base + at + length
        if kind > FIXED32 or not (number or groups):
            raise WireError(position)
        if stop > end:
            raise WireError(position, stop)
        if kind == GROUP_START:
            if len(groups) == 100:  # protobuf's own limit
                raise WireError(position)
            groups.append((number, position))
        elif kind == GROUP_END:
            if not groups or groups[-1][0] != number:
                raise WireError(position)
            opened = groups.pop()[1]
            if not groups:
                yield number, GROUP_START, opened, opened, stop
        elif not groups:
            yield number, kind, position, base + at, stop
        position = stop
    if groups:
        raise WireError(groups[0][1], end + 1)


def string_field(number: int, value: str | bytes) -> bytes:
    """Only through the parser can a string that is not UTF-8 get into a message."""
    data = value.encode() if isinstance(value, str) else value
    return header(number, len(data)) + data
