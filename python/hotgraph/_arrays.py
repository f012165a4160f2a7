"""Buffers' contents as NumPy arrays. NumPy has no `bf16`, so `float32` stands in for it."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._errors import InputError
from ._reports import BufferInfo

_KINDS = {"i": "int", "u": "uint", "f": "float", "c": "complex"}


def _dtype_of(element_type: str) -> np.dtype[Any]:
    return np.dtype("float32" if element_type == "bf16" else _KINDS[element_type[0]] + element_type[1:])


def from_bytes(element_type: str, shape: tuple[int, ...], raw: NDArray[np.uint8] | bytearray) -> NDArray[Any]:
    """Shares the memory of `raw`, except for `bf16`."""
    if element_type == "bf16":
        return (np.frombuffer(raw, np.uint16).astype(np.uint32) << 16).view(np.float32).reshape(shape)
    return np.frombuffer(raw, _dtype_of(element_type)).reshape(shape)


def to_bytes(element_type: str, array: NDArray[Any]) -> NDArray[np.uint8]:
    """`array` has the dtype that `from_bytes` gives."""
    flat = np.ascontiguousarray(array).reshape(-1)
    if element_type != "bf16":
        return flat.view(np.uint8)
    bits = flat.view(np.uint32)
    to_nearest_even = (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16
    return np.where(np.isnan(flat), (bits >> 16) | 0x40, to_nearest_even).astype(np.uint16).view(np.uint8)


def find_loss(element_type: str, given: NDArray[Any], raw: NDArray[np.uint8]) -> str | None:
    """Describes the first value of `given` that `raw` lost: an integer changed, or a float overflowed."""
    stored = from_bytes(element_type, given.shape, raw)
    if stored.dtype.kind in "iu":
        lost = stored != given
    else:
        lost = np.isfinite(given.real) & ~np.isfinite(stored.real)
        if given.dtype.kind == "c":
            lost |= np.isfinite(given.imag) & ~np.isfinite(stored.imag)
    if not lost.any():
        return None
    index = int(np.argmax(lost))
    return f"element {index}, {given.flat[index]!s}, does not fit {element_type}"


def encode(buffer: BufferInfo, values: ArrayLike) -> NDArray[np.uint8]:
    """Converts to the buffer's bytes. Rounds floats, but refuses a value that does not fit the type."""

    def refusal(why: str) -> InputError:
        return InputError(f"cannot write to buffer '{buffer.name}': {why}")

    try:
        given = np.asarray(values)
    except (TypeError, ValueError, RuntimeError) as error:
        raise refusal(f"NumPy cannot make an array of the values: {error}") from error
    dtype = _dtype_of(buffer.type)
    if given.dtype.kind not in ("biufc" if dtype.kind == "c" else "biuf"):
        raise refusal(f"it holds {buffer.type}, and the values are {given.dtype}")
    if given.size != math.prod(buffer.shape) or (given.ndim > 1 and given.shape != buffer.shape):
        raise refusal(f"its shape is {buffer.shape}, and that of the values is {given.shape}")
    with np.errstate(all="ignore"):
        converted = given.astype(dtype, copy=False)
    raw = to_bytes(buffer.type, converted)
    if (converted is not given or buffer.type == "bf16") and (loss := find_loss(buffer.type, given, raw)):
        raise refusal(loss)
    return raw
