"""What graphs and engines say about themselves. The binding passes the fields in this order."""

from dataclasses import dataclass, field
from typing import Literal

Number = bool | int | float


@dataclass(frozen=True)
class Diagnostic:
    """One error in a pipeline or a kernel. `line` and `column` count from 1, and are 0 when unknown."""

    file: str
    line: int
    column: int
    message: str
    source_line: str
    hint: str
    text: str = field(repr=False)

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Stats:
    instantiations: int
    node_updates: int
    launches: int
    compilations: int
    cache_hits: int
    optimized_instantiations: int
    optimized_launches: int


@dataclass(frozen=True)
class ParamInfo:
    name: str
    value: Number
    change: Literal["in_place", "recompiles", "may_rebuild"]
    min: Number | None
    max: Number | None
    doc: str


@dataclass(frozen=True)
class BufferInfo:
    name: str
    type: str
    shape: tuple[int, ...]
    memory: Literal["device", "pinned", "managed"]
    scratch: bool = False


@dataclass(frozen=True)
class NodeInfo:
    id: str
    kind: str
    parent: str | None
    detail: str
    enabled: bool


@dataclass(frozen=True)
class EdgeInfo:
    source: str
    target: str
    reason: str


@dataclass(frozen=True)
class Description:
    """A graph's params, buffers, nodes and edges. Edges that other edges imply are left out."""

    name: str
    params: dict[str, ParamInfo]
    buffers: dict[str, BufferInfo]
    nodes: tuple[NodeInfo, ...]
    edges: tuple[EdgeInfo, ...]
    events: tuple[str, ...]
    outputs: tuple[str, ...]
    scratch_bytes: int = 0
    fused: tuple[tuple[str, ...], ...] = ()


@dataclass(frozen=True)
class CheckResult:
    """The outcome of one entry of `checks`."""

    buffer: str
    passed: bool
    failure: Diagnostic | None


@dataclass(frozen=True)
class Finding:
    """One line of `hotgraph doctor`."""

    subject: str
    ok: bool
    required: bool
    detail: str
    remedy: str
