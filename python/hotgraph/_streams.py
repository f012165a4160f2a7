"""Streams and events, ours and other libraries'."""

from typing import Any

from . import _core
from ._errors import InputError

LEGACY_STREAM = 1


def handle_of(thing: Any, kind: str) -> int:
    """The `CUstream` or `CUevent` behind an object of PyTorch, CuPy or cuda.core, or given as an int."""
    handle = thing
    if protocol := getattr(thing, f"__cuda_{kind}__", None):
        handle = (protocol() if callable(protocol) else protocol)[1]
    elif hasattr(thing, f"cuda_{kind}"):
        handle = getattr(thing, f"cuda_{kind}")
    elif type(thing).__module__.startswith("cupy") and kind in type(thing).__name__.lower():
        handle = thing.ptr
    if type(handle) is not int or not 0 <= handle < 2**64:
        raise InputError(f"{thing!r} is not a CUDA {kind}")
    return handle


class Event:
    """From `Graph.event`, `Engine.create_event` or `Engine.adopt_event`. Never recorded counts as done."""

    def __init__(self, core: _core.Event) -> None:
        self._core = core

    def record(self, stream: object = None) -> None:
        """Like `cuEventRecord`, by default on the legacy default stream."""
        self._core.record(LEGACY_STREAM if stream is None else handle_of(stream, "stream"))

    def sync(self) -> None:
        """Like `cuEventSynchronize`. The latest record may be a `record` node of a queued launch."""
        self._core.sync()

    def done(self) -> bool:
        return self._core.done()

    @property
    def cuda_event(self) -> int:
        """The `CUevent`; 0 on the CPU backend."""
        return self._core.native()


def elapsed_ms(start: Event, stop: Event) -> float:
    """Waits for both events, and gives the milliseconds between their latest records."""
    return start._core.ms_until(stop._core)
