"""Importing other libraries' tensors through DLPack."""

from typing import Any, Protocol

from . import _core
from ._errors import InputError
from ._streams import LEGACY_STREAM

CPU, CUDA, CUDA_HOST, CUDA_MANAGED = 1, 2, 3, 13


class Tensor(Protocol):
    """An array of any library that supports DLPack."""

    def __dlpack_device__(self) -> tuple[Any, int]: ...
    def __dlpack__(self) -> Any: ...


def borrow(buffer: str, tensor: Any, backend: str) -> _core.ExternalMemory:
    """Makes the legacy default stream wait for the producer's current stream; the graph must follow it."""
    try:
        if not hasattr(tensor, "__dlpack__"):
            raise InputError(f"{type(tensor).__name__} does not support DLPack")
        device = int(tensor.__dlpack_device__()[0])
        if device not in (CPU, CUDA, CUDA_HOST, CUDA_MANAGED):
            raise InputError(
                f"it is on a device of DLPack's type {device}, which is neither CUDA nor the CPU"
            )
        is_on_gpu = device in (CUDA, CUDA_MANAGED)
        if is_on_gpu and backend == "cpu":
            raise InputError("it is on a GPU, and the graph runs on the CPU backend")
        if getattr(tensor, "is_neg", bool)():
            raise InputError("its memory holds the negatives of its values; call resolve_neg() first")
        stream = LEGACY_STREAM if is_on_gpu else None
        try:
            capsule = tensor.__dlpack__(stream=stream, max_version=(1, 0), copy=False)
        except TypeError:
            capsule = tensor.__dlpack__(stream=stream)
        return _core.ExternalMemory.from_capsule(capsule)
    except InputError as error:
        raise InputError(f"cannot bind buffer '{buffer}': {error}") from None
    except (BufferError, RuntimeError) as error:
        raise InputError(f"cannot bind buffer '{buffer}': {error}") from error
