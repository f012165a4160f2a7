"""Making graphs."""

import os
from collections import ChainMap
from collections.abc import Callable, Mapping
from typing import Literal

from . import _core
from ._callbacks import CallbackOwner, Function, to_callback
from ._dlpack import Tensor, borrow
from ._errors import InputError
from ._graph import Graph
from ._pipeline import Definition, File, to_pipeline
from ._reports import Description, Finding
from ._streams import Event, handle_of
from ._transaction import ParamValue

Backend = Literal["auto", "cuda", "cpu"]


class Engine(CallbackOwner):
    """Creates graphs, which share its device, kernel compiler, plugins and callbacks.

    `backend`, `linker`, `cache_dir` and `transport` default to `HOTGRAPH_BACKEND` and so on, and `device` to
    the communicator's. `on_print` receives the lines of `host: print` nodes, which otherwise go to the
    process's stdout, not `sys.stdout`.
    """

    def __init__(
        self,
        *,
        backend: Backend | None = None,
        device: int | None = None,
        linker: Literal["auto", "nvjitlink", "culink"] | None = None,
        cache_dir: File | None = None,
        on_print: Callable[[str], object] | None = None,
        communicator: _core.Communicator | None = None,
        transport: Literal["auto", "mpi", "nccl"] | None = None,
    ) -> None:
        if device is None:
            device = 0 if communicator is None else communicator.device
        ranks = communicator or _core.Communicator()
        printer = None if on_print is None else _core.HeldFunction(on_print)
        self._held = ChainMap({} if printer is None else {"on print": printer})
        self._core = _core.Engine(
            backend or "", device, linker or "", cache_dir or "", ranks, transport or "", printer
        )
        self._device = device

    @property
    def backend(self) -> Literal["cuda", "cpu"]:
        return self._core.backend()

    @property
    def device_name(self) -> str:
        return self._core.device_name()

    def instantiate(
        self,
        pipeline: Definition,
        *,
        params: Mapping[str, ParamValue] | None = None,
        bind: Mapping[str, Tensor] | None = None,
        inputs: Mapping[str, File] | None = None,
        optimize: bool = True,
    ) -> Graph:
        """Compiles the kernels, fills the buffers and instantiates the graph. See `load` for the options."""
        definition = to_pipeline(pipeline)
        options = _options(params, inputs, optimize)
        for name, tensor in (bind or {}).items():
            options.bind(name, borrow(name, tensor, self.backend))
        core = self._core.instantiate(definition._core, options)
        graph = Graph(core, self.backend, self._device, self._held.new_child(dict(definition._held)))
        if bind:
            graph._share(bind.values())
        return graph

    def check(
        self,
        pipeline: Definition,
        *,
        params: Mapping[str, ParamValue] | None = None,
        inputs: Mapping[str, File] | None = None,
        optimize: bool = True,
    ) -> Description:
        """Compiles and type-checks, without needing a GPU. Raises a `PipelineError` with every error."""
        options = _options(params, inputs, optimize)
        if isinstance(pipeline, str | os.PathLike) and os.path.exists(pipeline):
            return self._core.check_file(pipeline, options)
        return self._core.check(to_pipeline(pipeline)._core, options)

    def register_callback(self, name: str, function: Function) -> None:
        """Registers a name for the `host` nodes of all this engine's graphs. A name cannot be reused."""
        callback, held = to_callback(name, function)
        self._core.register_callback(name, callback)
        self._held[name] = held

    def load_plugin(self, library: File) -> None:
        """Registers the callbacks and capture functions of a library written against `plugin.h`."""
        self._core.load_plugin(library)

    def create_event(self) -> Event:
        return Event(self._core.create_event())

    def adopt_event(self, event: object) -> Event:
        """Wraps an event of PyTorch or CuPy, or a `CUevent` as an int, and keeps the object alive."""
        handle = handle_of(event, "event")
        if handle == 0:
            raise InputError("the event has no CUDA event behind it; PyTorch makes that at the first record")
        return Event(self._core.adopt_event(handle, event))

    def inspect(self) -> tuple[Finding, ...]:
        """What `hotgraph doctor` shows."""
        return self._core.inspect()


def _options(
    params: Mapping[str, ParamValue] | None, inputs: Mapping[str, File] | None, optimize: bool
) -> _core.InstantiateOptions:
    options = _core.InstantiateOptions(dict(params or {}), optimize)
    for name, file in (inputs or {}).items():
        options.input(name, file)
    return options


def load(
    pipeline: Definition,
    *,
    params: Mapping[str, ParamValue] | None = None,
    bind: Mapping[str, Tensor] | None = None,
    inputs: Mapping[str, File] | None = None,
    callbacks: Mapping[str, Function] | None = None,
    backend: Backend | None = None,
    device: int | None = None,
    communicator: _core.Communicator | None = None,
    optimize: bool = True,
) -> Graph:
    """Instantiates a graph from a YAML file, a dict or a `Pipeline`, on a new `Engine`.

    `params` override the pipeline's defaults. `bind` makes buffers use your tensors, as `Graph.bind` does.
    `inputs` fills buffers from data files, in place of their `file` or `init`. `callbacks` are the functions
    that `host` nodes name. `optimize=False` is the runner's `--no-optimize`.
    """
    engine = Engine(backend=backend, device=device, communicator=communicator)
    for name, function in (callbacks or {}).items():
        engine.register_callback(name, function)
    return engine.instantiate(pipeline, params=params, bind=bind, inputs=inputs, optimize=optimize)
