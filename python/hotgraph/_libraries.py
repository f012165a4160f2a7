"""The current streams of the libraries that share memory with a graph."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from typing import Any

from ._streams import LEGACY_STREAM


@dataclass(frozen=True)
class _Library:
    """Each function takes the library's module."""

    name: str
    tensor_type: str
    uses_cuda: Callable[[Any], bool]
    current_stream: Callable[[Any, int], int]
    current_device: Callable[[Any], int]
    on_device: Callable[[Any, int], AbstractContextManager[object]]


_KNOWN = (
    _Library(
        "torch",
        "Tensor",
        lambda torch: torch.cuda.is_initialized(),
        lambda torch, device: torch.cuda.current_stream(device).cuda_stream,
        lambda torch: torch.cuda.current_device(),
        lambda torch, device: torch.cuda.device(device),
    ),
    _Library(
        "cupy",
        "ndarray",
        lambda cupy: True,
        lambda cupy, device: cupy.cuda.get_current_stream(device).ptr,
        lambda cupy: cupy.cuda.runtime.getDevice(),
        lambda cupy, device: cupy.cuda.Device(device),
    ),
)


class Sharers:
    """The libraries that may use a graph's memory. None is removed, since work can outlast its tensor."""

    def __init__(self, device: int) -> None:
        self._device = device
        self._libraries: frozenset[_Library] = frozenset()
        self._has_others = False

    def add_owner_of(self, tensor: object) -> None:
        for library in _KNOWN:
            if isinstance(tensor, getattr(sys.modules.get(library.name), library.tensor_type, ())):
                self._libraries |= {library}
                return
        self._has_others = True

    def add_all(self) -> None:
        """For an exported buffer, since DLPack does not say which library imports it."""
        self._libraries = frozenset(_KNOWN)

    def current_streams(self, scope: ExitStack) -> list[int]:
        """A default stream is that of the current device, so `scope` keeps the graph's device current."""
        streams = set()
        for library in self._libraries:
            module = sys.modules.get(library.name)
            if module is None or not library.uses_cuda(module):
                continue
            if library.current_device(module) != self._device:
                scope.enter_context(library.on_device(module, self._device))
            streams.add(library.current_stream(module, self._device) or LEGACY_STREAM)
        if self._has_others or not streams:
            streams.add(LEGACY_STREAM)
        # The legacy stream comes last: to use it during another stream's capture can spoil the capture.
        return sorted(streams, reverse=True)
