"""The work of the groups `decode` and `gemm`: hotgraph and `torch.cuda.graph` on the same tensors.

Run by itself, it checks both pipelines at tiny sizes against NumPy, on any backend and without PyTorch.
"""

from __future__ import annotations

import importlib
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import hotgraph

KERNELS = Path(__file__).resolve().parent / "kernels"
HOTGRAPH, TORCH, UNOPTIMIZED = range(3)


def wait_until_optimized(graph: hotgraph.Graph) -> None:
    """As its namesake in support/session.hpp."""
    graph.optimize()


def distribution(name: str, shape: tuple[int, ...]) -> tuple[float, float]:
    """The mean and deviation of a buffer of bf16, such that values keep their size from layer to layer."""
    return (1, 0.1) if name.endswith("gain") else (0, shape[-1] ** -0.5)


def require_close(result: Any, expected: Any, tolerance: float) -> None:
    error = float(((result - expected) ** 2).sum() / (expected**2).sum()) ** 0.5
    if not error <= tolerance:
        raise ValueError(f"the result is off by {error:.2g} of its size")


class Model:
    """A pipeline and its counterpart in PyTorch, which a subclass enqueues in `enqueue`."""

    def __init__(self, file: str) -> None:
        self.torch = torch = importlib.import_module("torch")
        plain = hotgraph.load(KERNELS / file, optimize=False)
        self.tensors = {name: torch.from_dlpack(plain.buffer(name)) for name in plain.describe().buffers}
        torch.manual_seed(0)
        for name, tensor in self.tensors.items():
            if tensor.dtype == torch.bfloat16:
                tensor.normal_(*distribution(name, tensor.shape))
        torch.cuda.synchronize()
        self.graphs = {HOTGRAPH: hotgraph.load(KERNELS / file, bind=self.tensors), UNOPTIMIZED: plain}
        wait_until_optimized(self.graphs[HOTGRAPH])
        self.stream = self.make_stream()
        # Libraries load their kernels in the first call, which cannot be captured.
        with torch.cuda.stream(self.stream):
            self.enqueue()
        self.capture()

    def make_stream(self) -> Any:
        return self.torch.cuda.Stream()

    def enqueue(self) -> None:
        raise NotImplementedError

    def capture(self) -> None:
        # `torch.cuda.graph` does the same, but first collects garbage and empties PyTorch's cache.
        self.captured = self.torch.cuda.CUDAGraph()
        with self.torch.cuda.stream(self.stream):
            self.captured.capture_begin()
            self.enqueue()
            self.captured.capture_end()

    def time_launches(self, contender: int, count: int) -> float:
        """The typical time of a launch and a sync, in the order of PyTorch's stream."""
        launch: Callable[[], None] = self.captured.replay
        sync: Callable[[], None] = self.stream.synchronize
        if graph := self.graphs.get(contender):
            handle = self.stream.cuda_stream
            launch, sync = lambda: graph.launch(handle), graph.sync
        self.torch.cuda.synchronize()
        samples = []
        with self.torch.cuda.stream(self.stream):
            for _ in range(count):
                start = time.perf_counter()
                launch()
                sync()
                samples.append(time.perf_counter() - start)
        return statistics.median(samples)


class Decoder(Model):
    """Reads a fixed text, a token a launch. PyTorch captures CuPy's launches of the pipeline's kernels."""

    TOKENS = 128
    NAMES = ("look_up", "project<1>", "attention", "add_product<576>", "gated_mlp", "add_product<1536>")

    def __init__(self) -> None:
        self.cupy = importlib.import_module("cupy")
        self.module = self.cupy.RawModule(
            code=(KERNELS / "decoder.cu").read_text(),
            options=("--std=c++17",),
            name_expressions=[*self.NAMES, "project<4>", "choose"],
        )
        super().__init__("decoder.yaml")
        self.expected = self.result_of(TORCH)

    def make_stream(self) -> Any:
        self.cupy_stream = self.cupy.cuda.Stream(non_blocking=True)
        return self.torch.cuda.ExternalStream(self.cupy_stream.ptr)

    def enqueue(self) -> None:
        layers, _, context, _ = self.tensors["keys"].shape
        vocabulary = len(self.tensors["logits"])

        def run(kernel: str, grid: int, block: int, *given: str | int, k: int = 0) -> None:
            def argument(word: str | int) -> Any:
                if isinstance(word, int):
                    return np.int32(word)
                tensor = self.tensors[word.removesuffix("[k]")]
                return np.uint64((tensor[k] if word.endswith("[k]") else tensor).data_ptr())

            arguments, shared = tuple(map(argument, given)), 4 * context if kernel == "attention" else 0
            with self.cupy_stream:
                self.module.get_function(kernel)((grid,), (block,), arguments, shared_mem=shared)

        run("look_up", 1, 576, "tokens", "position", "embedding", "x")
        for k in range(layers):
            run("project<1>", 120, 256, "x", "attention_gain[k]", "w_qkv[k]", "qkv", k=k)
            run("attention", 9, 256, "qkv", "position", context, "keys[k]", "values[k]", "attended", k=k)
            run("add_product<576>", 144, 128, "attended", "w_out[k]", "x", k=k)
            run("gated_mlp", 192, 256, "x", "mlp_gain[k]", "w_gate[k]", "w_up[k]", "activation", k=k)
            run("add_product<1536>", 144, 128, "activation", "w_down[k]", "x", k=k)
        run("project<4>", vocabulary // 32, 256, "x", "final_gain", "embedding", "logits")
        run("choose", 1, 1024, "logits", vocabulary, "choices", "position")

    def replay(self, contender: int) -> float:
        self.torch.cuda.synchronize()
        self.tensors["position"].zero_()
        return self.time_launches(contender, self.TOKENS)

    def result_of(self, contender: int) -> Any:
        self.torch.cuda.synchronize()
        for name in ("keys", "values", "logits"):
            self.tensors[name].zero_()
        self.replay(contender)
        return self.tensors["logits"].clone()

    def verify(self, contender: int) -> None:
        # CuPy compiles with other options, so only hotgraph's two must agree to the bit.
        result = self.result_of(contender)
        require_close(result, self.expected, 0.01)
        if contender == HOTGRAPH:
            require_close(result, self.result_of(UNOPTIMIZED), 0)


class Gemms(Model):
    BATCHES = (4, 16, 64, 1)

    def __init__(self) -> None:
        self.batch = 1
        super().__init__("gemms.yaml")

    def enqueue(self) -> None:
        x, *outputs = (self.tensors[name][: self.batch] for name in ("x", "even", "odd"))
        for k, weights in enumerate(self.tensors["weights"]):
            x = self.torch.mm(x, weights.T, out=outputs[k % 2])

    def replay(self, contender: int) -> float:
        return self.time_launches(contender, 30)

    def resize(self, contender: int) -> float:
        """The mean time to set the batch, with a checked launch after each. It ends as it began, at 1."""
        seconds = 0.0
        for batch in self.BATCHES:
            self.batch = batch
            start = time.perf_counter()
            if contender == TORCH:
                self.capture()
            else:
                self.graphs[contender].set(batch=self.batch)
            seconds += time.perf_counter() - start
            self.verify(contender)
        return seconds / len(self.BATCHES)

    def verify(self, contender: int) -> None:
        self.torch.cuda.synchronize()
        self.tensors["odd"].zero_()
        self.time_launches(contender, 1)
        expected = self.tensors["x"][: self.batch].float()
        for weights in self.tensors["weights"].float():
            expected = expected @ weights.T
        # Rounding to bf16 after each of 120 layers adds up to about 2%.
        require_close(self.tensors["odd"][: self.batch].float(), expected, 0.1)


def seeded_graph(file: str, **params: int) -> tuple[hotgraph.Graph, dict[str, Any]]:
    """With the contents of its buffers."""
    graph, random = hotgraph.load(KERNELS / file, params=params), np.random.default_rng(0)
    buffers = graph.describe().buffers
    for name, buffer in buffers.items():
        if buffer.type == "bf16":
            graph.write(name, random.normal(*distribution(name, buffer.shape), buffer.shape))
    wait_until_optimized(graph)
    return graph, {name: graph.read(name) for name in buffers}


def check_decoder() -> None:
    count = 3
    graph, given = seeded_graph("decoder.yaml", layers=2, vocabulary=64, context=8)
    for _ in range(count):
        graph.launch()

    def norm(x: Any, gain: Any) -> Any:
        return x * gain / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5)

    turns = np.exp(1j * np.arange(count)[:, None, None] * 1e5 ** (-np.arange(32) / 32))
    x = given["embedding"][given["tokens"][:count]]
    for k in range(len(given["w_qkv"])):
        qkv = (norm(x, given["attention_gain"][k]) @ given["w_qkv"][k].T).reshape(count, 15, 64)
        turned = (qkv[..., :32] + 1j * qkv[..., 32:]) * turns
        scores = np.einsum("qhd,khd->hqk", turned[:, :9], turned[:, 9:12].repeat(3, 1).conj()).real / 8
        shares = np.tril(np.exp(scores))
        attended = np.einsum("hqk,khd->qhd", shares / shares.sum(-1, keepdims=True), qkv[:, 12:].repeat(3, 1))
        x = x + attended.reshape(count, -1) @ given["w_out"][k].T
        gate, up = (norm(x, given["mlp_gain"][k]) @ given[name][k].T for name in ("w_gate", "w_up"))
        x = x + (up * gate / (1 + np.exp(-gate))) @ given["w_down"][k].T
    logits = norm(x, given["final_gain"]) @ given["embedding"].T
    require_close(graph.read("logits"), logits[-1], 0.01)
    require_close(graph.read("choices")[:count], logits.argmax(-1), 0)


def check_gemms() -> None:
    graph, given = seeded_graph("gemms.yaml", layers=6, width=32)
    for batch in Gemms.BATCHES:
        graph.set(batch=batch)
        graph.launch()
        expected = given["x"][:batch]
        for weights in given["weights"]:
            expected = expected @ weights.T
        require_close(graph.read("odd")[:batch], expected, 0.02)


if __name__ == "__main__":
    check_decoder()
    check_gemms()
    print("Every result is right.")
