"""The work of the group `axes`: statements, PyTorch and a device copy, on the same tensors."""

from __future__ import annotations

import importlib
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import hotgraph

HOTGRAPH, TORCH, COPY = range(3)
QUEUED_LAUNCHES = 20


class Case(NamedTuple):
    """`x` has the shape `[rows, d]`, and `g` is a row. The statements write `y`."""

    statements: list[str]
    reference: Callable[[Any, Any, Any], Any]  # Of `torch`, `x` and `g`.
    scratch: dict[str, tuple[int | str, ...]]


# Numbered as in groups/models.cpp.
CASES = (
    Case(
        ["reduce: s = mean(x * x, axis=-1)", "map: y = x * rsqrt(s + 1e-5) * g"],
        lambda torch, x, g: torch.nn.functional.rms_norm(x, g.shape, g, 1e-5),
        {"s": ("rows", 1)},
    ),
    Case(
        [
            "reduce: top = max(x, axis=-1)",
            "map: e = exp(x - top)",
            "reduce: s = sum(e, axis=-1)",
            "map: y = e / s",
        ],
        lambda torch, x, g: x.softmax(-1),
        {"top": ("rows", 1), "e": ("rows", "d"), "s": ("rows", 1)},
    ),
    Case(["map: y = x + g"], lambda torch, x, g: x + g, {}),
    Case(["reduce: y = sum(x, axis=-1)"], lambda torch, x, g: x.sum(-1), {}),
    Case(["reduce: y = sum(x, axis=0)"], lambda torch, x, g: x.sum(0), {}),
    Case(["reduce: y = argmax(x, axis=-1)"], lambda torch, x, g: x.argmax(-1), {}),
)


class Statements:
    def __init__(self, number: int, element_bytes: int, rows: int, d: int) -> None:
        self.torch = torch = importlib.import_module("torch")
        types = {torch.bfloat16: "bf16", torch.float32: "f32", torch.int64: "i64"}
        case, dtype = CASES[number], torch.bfloat16 if element_bytes == 2 else torch.float32
        torch.manual_seed(0)
        x, g = (torch.randn(shape, dtype=dtype, device="cuda") for shape in ((rows, d), (d,)))
        self.expected = case.reference(torch, x.double(), g.double())
        self.y, copy = torch.zeros_like(case.reference(torch, x, g)), torch.empty_like(x)
        tensors = {"x": x, "g": g, "y": self.y}
        shapes = {"x": ["rows", "d"], "g": ["d"], "y": list(self.y.shape)}
        if self.y.shape == x.shape:
            shapes["y"] = shapes["x"]
        buffers = {name: {"type": types[tensors[name].dtype], "shape": shapes[name]} for name in tensors}
        for name, shape in case.scratch.items():
            buffers[name] = {"type": "f32", "shape": list(shape), "scratch": True}
        # A launch takes the host longer than a small case takes the GPU, so a graph repeats that.
        self.repeats = 50 if x.nbytes < 2**20 else 1
        nodes = [dict([statement.split(": ")]) for statement in case.statements] * self.repeats
        graph = hotgraph.load(
            {"params": {"rows": rows, "d": d}, "buffers": buffers, "nodes": nodes}, bind=tensors
        )
        graph.optimize()

        self.stream, captured = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        with torch.cuda.graph(captured):
            for _ in range(self.repeats):
                self.torch_result = case.reference(torch, x, g)
        self.launches: dict[int, Callable[[], object]] = {
            HOTGRAPH: lambda: graph.launch(self.stream.cuda_stream),
            TORCH: captured.replay,
            COPY: lambda: copy.copy_(x),
        }

    def replay(self, contender: int) -> float:
        self.torch.cuda.synchronize()
        with self.torch.cuda.stream(self.stream):
            start = time.perf_counter()
            for _ in range(QUEUED_LAUNCHES):
                self.launches[contender]()
            self.stream.synchronize()
            return (time.perf_counter() - start) / QUEUED_LAUNCHES / self.repeats

    def verify(self, contender: int) -> None:
        if contender == COPY:
            return
        result = self.y if contender == HOTGRAPH else self.torch_result
        tolerance = 8 * self.torch.finfo(result.dtype).eps if result.is_floating_point() else 0
        error = float((result - self.expected).double().norm() / self.expected.double().norm())
        if not error <= tolerance:
            raise ValueError(f"the result is off by {error:.2g} of its size")
