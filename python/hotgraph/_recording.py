"""Calling Python code whose GPU work hotgraph records with a stream capture."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field

from . import _core
from ._buffers import Buffer
from ._errors import InputError, note_recording_failure
from ._libraries import imported_libraries
from ._reports import Number
from ._tensors import CUDA

Argument = Buffer | Number
Dim3 = tuple[int, int, int]


@dataclass
class Recording:
    """One call. `grid`, `block`, `shared_bytes` and `keywords` are only for a kernel."""

    node: str
    stream: int
    args: list[Argument]
    keywords: dict[str, Argument]
    grid: Dim3
    block: Dim3
    shared_bytes: int
    kept: list[object] = field(default_factory=list)
    """What must live as long as the recorded work may run."""
    graph: int = 0
    """A `CUgraph` to add to the capture."""


def _lend(core: _core.ExportedBuffer, name: str, device: int, recording_stream: int) -> Buffer:
    def require_recording_stream(stream: int | None) -> None:
        if stream not in (None, recording_stream):
            raise InputError(
                f"'{name}' was asked for on a stream that is not being recorded. Only PyTorch and CuPy, if they "
                "were imported before the call, use the right one by themselves; pass `call.stream` to others"
            )

    return Buffer(core, name, (CUDA, device), lambda: None, require_recording_stream)


def recorded(enqueue: Callable[[Recording], None], device: int) -> _core.HeldFunction:
    """Wraps `enqueue` for the engine, with the recording stream current in PyTorch and CuPy."""

    def invoke(
        node: str,
        stream: int,
        given: list[tuple[str, str, _core.ExportedBuffer | Number]],
        grid: Dim3,
        block: Dim3,
        shared_bytes: int,
    ) -> tuple[object, int]:
        call = Recording(node, stream, [], {}, grid, block, shared_bytes)
        for key, text, value in given:
            argument = _lend(value, text, device, stream) if isinstance(value, _core.ExportedBuffer) else value
            if key:
                call.keywords[key] = argument
            else:
                call.args.append(argument)
        try:
            with ExitStack() as scope:
                call.kept += [library.record_on(stream, device, scope) for library in imported_libraries()]
                enqueue(call)
        except BaseException as error:
            note_recording_failure(error)
            raise
        return call.kept, call.graph

    return _core.HeldFunction(invoke)
