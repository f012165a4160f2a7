"""Live graphs."""

from __future__ import annotations

import os
from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal, NoReturn, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _core, _dlpack
from ._arrays import encode, from_bytes
from ._callbacks import CallbackOwner
from ._core import UpdateReport
from ._errors import InputError
from ._libraries import Sharers
from ._pipeline import Definition, File, NodeView, to_pipeline
from ._reports import CheckResult, Description, Number, Stats
from ._streams import LEGACY_STREAM, Event, handle_of
from ._transaction import ParamValue, Transaction


class _Closed:
    """Replaces `Graph._core` on `close`, so that calls on an open graph need no check."""

    def __getattr__(self, name: str) -> NoReturn:
        raise InputError("the graph has been closed")


_CLOSED = cast(_core.Graph, _Closed())
_Result = TypeVar("_Result")


class Graph(CallbackOwner):
    """An instantiated CUDA graph with its buffers, from `load` or `Engine.instantiate`.

    Calls are thread-safe and take effect in call order: an update does not affect launches that are already
    queued. An update, `write`, `bind` or `reset` that raises an `Error` has changed nothing. An update that
    cannot be made in place raises `UpdateRefused`; with `allow_rebuild=True` it instantiates the graph again.

    Once a tensor is bound or a buffer exported, launches and the calls that read or write buffers are ordered
    as if they ran on the current stream of PyTorch or CuPy.
    """

    def __init__(
        self,
        core: _core.Graph,
        backend: Literal["cuda", "cpu"],
        device: int,
        held: ChainMap[str, _core.HeldFunction],
    ) -> None:
        self._core = core
        self._held = held
        self._backend = backend
        self._device = device
        self._sharers: Sharers | None = None
        self._process = os.getpid()

    def _let_go(self) -> None:
        self._core, self._held = _CLOSED, ChainMap()

    def _sharing(self) -> Sharers:
        sharers = self._sharers or Sharers(self._device)
        if self._backend == "cuda":
            self._sharers = sharers
        return sharers

    def _share(self, borrowed: Iterable[object]) -> None:
        self._core.follow(LEGACY_STREAM)
        for tensor in borrowed:
            self._sharing().add_owner_of(tensor)

    def _in_stream_order(self, call: Callable[..., _Result], *args: object) -> _Result:
        """Orders `call` as if it ran on the current stream of each library that shares our memory."""
        if self._sharers is None:
            return call(*args)
        with ExitStack() as scope:
            streams = self._sharers.current_streams(scope)
            for stream in streams:
                self._core.follow(stream)
            result = call(*args)
            for stream in streams:
                self._core.precede(stream)
            return result

    @property
    def backend(self) -> Literal["cuda", "cpu"]:
        return self._backend

    def launch(self, stream: object = None) -> None:
        """Queues one launch without waiting for it. With `stream`, it is ordered as if it ran there."""
        if stream is not None:
            self._core.launch_on(handle_of(stream, "stream"))
        elif self._sharers is None:
            self._core.launch()
        else:
            self._in_stream_order(self._core.launch)

    def step(self) -> None:
        """Launches once, synchronizing after each node, so that a GPU fault's error names its node."""
        self._in_stream_order(self._core.step)

    def optimize(self) -> bool:
        """Builds the optimized executable now, and returns whether launches will use it."""
        return self._core.optimize()

    def sync(self) -> None:
        """Waits for all queued work, then raises the first node failure since the last sync."""
        self._core.sync()

    def cancel(self) -> None:
        """On the CPU backend, stops queued and running work; the next sync raises `Cancelled`."""
        self._core.cancel()

    def close(self) -> None:
        """Syncs, and releases the graph's memory and callbacks. Leaving a `with` block calls this."""
        core = self._core
        self._let_go()
        try:
            if core is not _CLOSED and os.getpid() == self._process:
                core.sync()
        finally:
            del core  # A traceback would keep it.

    def __enter__(self) -> Graph:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def set(
        self,
        values: Mapping[str, ParamValue] | None = None,
        /,
        *,
        allow_rebuild: bool = False,
        **more: ParamValue,
    ) -> UpdateReport:
        """Sets params atomically: `set(a=3.0, n="2**20")`. A `str` is a constant expression."""
        return self._core.set(more if values is None else {**values, **more}, allow_rebuild)

    def get(self, name: str) -> Number:
        """The value of a param or a let."""
        return self._core.get(name)

    def param(self, name: str) -> Param:
        return Param(self._core.param(name), name, self)

    def __getitem__(self, path: str) -> NodeView:
        return NodeView(self._core.node(path), self)

    def bind(self, name: str, target: _dlpack.Tensor | Event, *, allow_rebuild: bool = False) -> UpdateReport:
        """Makes a buffer use this tensor's memory, without a copy, or one of `events` use this event."""
        return self.apply(Transaction().bind(name, target), allow_rebuild=allow_rebuild)

    def apply(self, transaction: Transaction, *, allow_rebuild: bool = False) -> UpdateReport:
        changes = transaction._to_core(self._backend)
        if transaction._tensors:
            self._share(transaction._tensors.values())
        report = self._core.apply(changes, allow_rebuild)
        self._held.update(transaction._held)
        return report

    def update(self, pipeline: Definition, *, allow_rebuild: bool = False) -> UpdateReport:
        """Replaces the whole pipeline. Keeps the params that were set, bindings and buffer contents."""
        definition = to_pipeline(pipeline)
        report = self._in_stream_order(self._core.update, definition._core, allow_rebuild)
        self._held.update(definition._held)
        return report

    def reload(self, *, allow_rebuild: bool = True) -> UpdateReport:
        """Reads the pipeline's file and its sources again, and calls `update` with them."""
        return self._in_stream_order(self._core.reload, allow_rebuild)

    def read(self, buffer: str) -> NDArray[Any]:
        """Syncs, and returns a copy of the buffer."""
        return from_bytes(*self._in_stream_order(self._core.read, buffer))

    def write(self, buffer: str, values: ArrayLike) -> None:
        """Replaces the contents after the queued launches. `values` is flat or of the buffer's shape."""
        info = self._core.describe_buffer(buffer)
        self._in_stream_order(self._core.write, buffer, info.type, encode(info, values))

    def save(self, buffer: str, file: File) -> None:
        self._in_stream_order(self._core.save, buffer, file)

    def load(self, buffer: str, file: File) -> None:
        self._in_stream_order(self._core.load, buffer, file)

    def reset(self, *buffers: str) -> None:
        """Restores these buffers' initial contents. With none: all, `__device__` variables and `launch`."""
        self._in_stream_order(self._core.reset, buffers)

    def buffer(self, name: str) -> Buffer:
        """Exports the buffer's memory without a copy: `torch.from_dlpack(graph.buffer("y"))`."""
        exported = Buffer(self._core.buffer(name), name, self)
        self._sharing().add_all()
        return exported

    def event(self, name: str) -> Event:
        return Event(self._core.event(name))

    def check(self) -> tuple[CheckResult, ...]:
        """Syncs, and tests the pipeline's `checks`."""
        return self._in_stream_order(self._core.check)

    def stats(self) -> Stats:
        return self._core.stats()

    def describe(self) -> Description:
        return self._core.describe()

    def sources(self) -> list[Path]:
        """The files that `reload` reads."""
        return self._core.sources()


class Param:
    """A handle that sets a param without a name lookup. It keeps its graph alive and survives reloads."""

    def __init__(self, core: _core.Param, name: str, graph: Graph) -> None:
        self._core = core
        self._graph = graph
        self.name = name

    def set(self, value: ParamValue, *, allow_rebuild: bool = False) -> UpdateReport:
        return self._core.set(self.name, value, allow_rebuild)

    def get(self) -> Number:
        return self._core.get()


class Buffer:
    """A buffer exported through DLPack. It cannot be resized while this or a tensor made from it exists."""

    def __init__(self, core: _core.ExportedBuffer, name: str, graph: Graph) -> None:
        self._core = core
        self._graph = graph
        self.name = name
        self.type = core.type()
        self.shape = core.shape()
        self.address = core.address()

    def __repr__(self) -> str:
        return f"<hotgraph.Buffer {self.name!r}: {self.type}{list(self.shape)}>"

    def __dlpack_device__(self) -> tuple[int, int]:
        # PyTorch takes neither of DLPack's own types for pinned and managed memory.
        is_on_host = self._graph.backend == "cpu" or self._core.memory() == "pinned"
        return (_dlpack.CPU, 0) if is_on_host else (_dlpack.CUDA, self._graph._device)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """Makes the consumer's stream wait for the graph's queued work. For host memory, it syncs."""
        device, graph = self.__dlpack_device__(), self._graph._core
        if graph is not _CLOSED and device[0] == _dlpack.CPU:
            graph.sync()
        elif graph is not _CLOSED and stream != -1:
            graph.precede(LEGACY_STREAM if stream is None else handle_of(stream, "stream"))
        if copy:
            if device[0] != _dlpack.CPU or self.type == "bf16":
                raise BufferError(f"buffer '{self.name}' can only be shared; Graph.read gives a copy")
            shared: Any = np.from_dlpack(self)
            return shared.__dlpack__(max_version=max_version, dl_device=dl_device, copy=True)
        return self._core.tensor(*device).__dlpack__(max_version=max_version, dl_device=dl_device, copy=copy)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if self.__dlpack_device__()[0] != _dlpack.CPU or self.type == "bf16":
            raise TypeError(f"NumPy cannot share buffer '{self.name}'; Graph.read gives a copy")
        shared = np.from_dlpack(self)
        return np.array(shared, dtype) if copy else np.asarray(shared, dtype)
