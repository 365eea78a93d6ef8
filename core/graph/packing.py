"""Elements to and from the ways a TensorProto stores them. "Raw" is the layout of `raw_data` and of external data."""

import math
import sys
from functools import cache
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from onnxlens.core.graph.elements import Array, Element

TYPED_FIELDS = ("float_data", "int32_data", "string_data", "int64_data", "double_data", "uint64_data")
DATA_FIELDS = (*TYPED_FIELDS, "raw_data")
_ENTRY_TYPES = {"float_data": "f4", "int32_data": "i4", "int64_data": "i8", "double_data": "f8", "uint64_data": "u8"}


@cache
def typed_field(code: int) -> str:
    """The field that holds this element type when `raw_data` does not."""
    return helper.tensor_dtype_to_field(code)


def raw_size(element: Element, count: int) -> int:
    return (count * element.bits + 7) // 8


def entry_count(element: Element, count: int) -> int:
    """How many entries of the typed field this many elements take."""
    if element.bits in (2, 4):
        return raw_size(element, count)
    return count * 2 if element.dtype.kind == "c" else count


def group_size(element: Element) -> int:
    """The fewest elements that fill whole bytes."""
    return 8 // math.gcd(element.bits, 8)


def to_raw(element: Element, array: Array) -> memoryview:
    """A copy of the elements, which may be in any order in memory and of either byte order."""
    flat = np.array(array, element.dtype, order="C").reshape(-1)
    if element.bits < 8:
        return _pack(flat.view(np.uint8), element).data
    if sys.byteorder == "big":
        flat.byteswap(inplace=True)
    return flat.view(np.uint8).data


def from_raw(element: Element, raw: bytes | memoryview, count: int) -> Array:
    """The first `count` elements, flat and read-only, sharing memory with `raw` where that can be."""
    if element.bits < 8:
        return _frozen(_unpack(np.frombuffer(raw, np.uint8), element)[:count], element.dtype)
    flat = np.frombuffer(memoryview(raw).toreadonly(), element.dtype, count)
    if element.code == TensorProto.BOOL and count and flat.view(np.uint8).max() > 1:
        return _frozen(flat.view(np.uint8) != 0, element.dtype)
    if sys.byteorder == "big":
        return _frozen(flat.byteswap(), element.dtype)
    return flat if flat.flags.aligned else _frozen(flat.copy(), element.dtype)  # BLAS needs it aligned


def entries_of(proto: TensorProto, field: str) -> Array:
    return np.asarray(getattr(proto, field), _ENTRY_TYPES[field])


def entries_to_raw(element: Element, entries: Array) -> memoryview:
    """The raw bytes for entries of the typed field."""
    if element.bits == 6:  # the one narrow type whose entries are not packed already
        return _pack(entries.astype(np.uint8), element).data
    if entries.dtype.kind == "f":
        stored = entries.astype(entries.dtype.newbyteorder("<"))
    else:
        stored = entries.astype(f"<u{max(element.bits // 8, 1)}")  # the low bytes are the element's bit pattern
    return stored.view(np.uint8).data


def strings_to_array(strings: list[bytes]) -> Array:
    """Bytes that are not UTF-8 become lone surrogates, which `string_to_bytes` turns back."""
    array = np.array([string.decode("utf-8", "surrogateescape") for string in strings], object)
    array.flags.writeable = False
    return array


def string_to_bytes(item: object) -> bytes:
    if isinstance(item, str):
        return item.encode("utf-8", "surrogateescape")
    if isinstance(item, bytes):
        return bytes(item)
    raise ValueError(f"it holds a {type(item).__name__}, which is neither a number of one type nor text")


def byte_patches(element: Element, positions: Array, values: Array) -> tuple[Array, Array, Array]:
    """Rising byte offsets, masks and bits that put `values` at these distinct, rising positions."""
    if element.bits >= 8:
        width = element.bits // 8
        offsets = (positions[:, None] * width + np.arange(width)).reshape(-1)
        return offsets, np.full(offsets.size, 0xFF, np.uint8), np.frombuffer(to_raw(element, values), np.uint8)
    ones = (1 << element.bits) - 1
    first, shift = np.divmod(positions * element.bits, 8)
    codes = np.ascontiguousarray(values).view(np.uint8).astype(np.int64) & ones
    offsets, slots = np.unique(np.concatenate([first, first + 1]), return_inverse=True)  # 6 bits may span two bytes
    masks, bits = np.zeros((2, offsets.size), np.uint8)
    for merged, shifted in ((masks, ones << shift), (bits, codes << shift)):
        np.bitwise_or.at(merged, slots, np.concatenate([shifted & 0xFF, shifted >> 8]).astype(np.uint8))
    return offsets[masks != 0], masks[masks != 0], bits[masks != 0]


def _frozen(flat: Array, dtype: np.dtype[Any]) -> Array:
    """Unlike a cleared flag, this cannot be made writable again."""
    return np.frombuffer(flat.view(np.uint8).data.toreadonly(), dtype)


def _padded(flat: Array, width: int) -> Array:
    return (np.pad(flat, (0, -flat.size % width)) if flat.size % width else flat).reshape(-1, width)


def _pack(codes: Array, element: Element) -> Array:
    """Narrow elements form one stream of bits, lowest first."""
    groups = _padded(codes & ((1 << element.bits) - 1), group_size(element))
    packed = np.zeros((len(groups), raw_size(element, groups.shape[1])), np.uint8)
    for k in range(groups.shape[1]):
        byte, shift = divmod(k * element.bits, 8)
        packed[:, byte] |= groups[:, k] << shift
        if shift + element.bits > 8:
            packed[:, byte + 1] |= groups[:, k] >> (8 - shift)
    return packed.reshape(-1)[: raw_size(element, codes.size)]


def _unpack(packed: Array, element: Element) -> Array:
    groups = _padded(packed, raw_size(element, group_size(element)))
    codes = np.empty((len(groups), group_size(element)), np.uint8)
    for k in range(codes.shape[1]):
        byte, shift = divmod(k * element.bits, 8)
        codes[:, k] = groups[:, byte] >> shift
        if shift + element.bits > 8:
            codes[:, k] |= groups[:, byte + 1] << (8 - shift)
    codes &= (1 << element.bits) - 1
    return codes.reshape(-1)
