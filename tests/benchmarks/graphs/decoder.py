"""The work of the group `decode`: examples/llama with seeded weights, and the same model in PyTorch."""

from __future__ import annotations

import importlib
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cupy
import numpy as np
import torch
import torch_llama
from models import require_close

ROOT = Path(__file__).resolve().parents[3]
sys.path += [str(ROOT / "examples" / "llama"), str(ROOT / "tests" / "llama")]
model, reference = map(importlib.import_module, ("model", "reference"))

HOTGRAPH, SAME_KERNELS, UNOPTIMIZED, FLOOR, OPERATORS, COMPILED = range(6)
TOKENS = 128
CONFIG = reference.SMOLLM2_135M


class SameKernels:
    """The example's kernels, launched by CuPy, with PyTorch's operators in place of its statements."""

    def __init__(self, tensors: dict[str, Any], stream: Any) -> None:
        self.tensors, self.stream = tensors, stream
        self.sizes = {
            "WIDTH": CONFIG["hidden_size"],
            "HIDDEN": CONFIG["intermediate_size"],
            "HEADS": CONFIG["num_attention_heads"],
            "KV_HEADS": CONFIG["num_key_value_heads"],
            "CONTEXT": TOKENS,
        }
        self.module = cupy.RawModule(
            code=(ROOT / "examples" / "llama" / "llama.cu").read_text(),
            options=("--std=c++17", *(f"-D{name}={size}" for name, size in self.sizes.items())),
            name_expressions=[
                "project_qkv",
                "attend",
                "add_product<WIDTH>",
                "swiglu",
                "add_product<HIDDEN>",
                "product",
            ],
        )
        self.gains = {name: tensor.float() for name, tensor in tensors.items() if name.endswith("gain")}
        angles = np.arange(TOKENS)[:, None] * CONFIG["rope_theta"] ** (-np.arange(32) / 32)
        self.rotations = torch.from_numpy(np.exp(1j * angles).astype(np.complex64).view(np.float32)).cuda()

    def run(self, kernel: str, warps: int, *given: Any, block: int = 256) -> None:
        arguments = [np.int32(one) if isinstance(one, int) else np.uint64(one.data_ptr()) for one in given]
        with self.stream:
            self.module.get_function(kernel)((32 * warps // block,), (block,), tuple(arguments))

    def step(self) -> None:
        t, run = self.tensors, self.run
        width, hidden, heads, kv_heads, _ = self.sizes.values()
        position, query, attended, gated = (t[name] for name in ("position", "query", "attended", "gated"))
        rotation, x = self.rotations[position], t["embedding"][t["tokens"][position]].float()
        for k, (keys, values) in enumerate(zip(t["keys"], t["values"], strict=True)):
            normed = torch_llama.rms_norm(x, self.gains["attention_gain"][k])
            weights = (t[name][k] for name in ("w_query", "w_key", "w_value"))
            run(
                "project_qkv",
                32 * (heads + 2 * kv_heads),
                normed,
                *weights,
                rotation,
                position,
                query,
                keys,
                values,
            )
            run("attend", 16 * heads, query, keys, values, position, attended, block=512)
            run("add_product<WIDTH>", width, attended, t["w_out"][k], x)
            normed = torch_llama.rms_norm(x, self.gains["mlp_gain"][k])
            run("swiglu", hidden, normed, t["w_gate"][k], t["w_up"][k], gated)
            run("add_product<HIDDEN>", width, gated, t["w_down"][k], x)
        normed, vocabulary = torch_llama.rms_norm(x, self.gains["final_gain"]), len(t["logits"])
        run("product", vocabulary, normed, t["embedding"], vocabulary, t["logits"])
        t["choice"].copy_(t["logits"].argmax())
        position += 1


class Decoder:
    """Every contender reads the same fixed text, so that their last logits can be compared."""

    def __init__(self) -> None:
        params = {"context": TOKENS, "prompt": TOKENS, "steps": TOKENS}
        with tempfile.TemporaryDirectory() as folder:
            reference.write_seeded_checkpoint(Path(folder), CONFIG)
            plain = model.load(Path(folder), params, optimize=False)
            plain.write("tokens", (7919 * np.arange(TOKENS + 1) + 1) % CONFIG["vocab_size"])
            names = [name for name, buffer in plain.describe().buffers.items() if not buffer.scratch]
            self.tensors = {name: torch.from_dlpack(plain.buffer(name)) for name in names}
            self.graphs = {HOTGRAPH: model.load(Path(folder), params, bind=self.tensors), UNOPTIMIZED: plain}
        self.graphs[HOTGRAPH].optimize()
        self.weights = torch.cat([self.tensors[name].flatten() for name in model.WEIGHTS])
        self.copy = torch.empty_like(self.weights)

        cupy_stream = cupy.cuda.Stream(non_blocking=True)
        self.stream = torch.cuda.ExternalStream(cupy_stream.ptr)
        self.same_kernels = SameKernels(self.tensors, cupy_stream)
        self.llama = torch_llama.Llama(self.tensors, TOKENS, CONFIG["rope_theta"])
        self.captured: dict[int, Any] = {}

    def step_of(self, contender: int) -> Callable[[], None]:
        if contender == SAME_KERNELS:
            return self.same_kernels.step
        layer = torch_llama.layer
        if contender == COMPILED:
            # One compiled layer serves all thirty, which keeps the compile time to seconds.
            layer = torch.compile(layer, fullgraph=True, dynamic=False)
        return lambda: self.llama.step(layer)

    def capture(self, step: Callable[[], None]) -> Any:
        self.tensors["position"].zero_()
        captured = torch.cuda.CUDAGraph()
        torch.cuda.synchronize()
        with torch.cuda.stream(self.stream):
            step()  # Libraries load their kernels in the first call, which cannot be captured.
            captured.capture_begin()
            step()
            captured.capture_end()
        return captured

    def replay(self, contender: int) -> float:
        """The time of a token."""
        if contender in (SAME_KERNELS, OPERATORS, COMPILED) and contender not in self.captured:
            self.captured[contender] = self.capture(self.step_of(contender))
        torch.cuda.synchronize()
        with torch.cuda.stream(self.stream):
            self.tensors["position"].zero_()
            self.stream.synchronize()
            start = time.perf_counter()
            if contender in self.graphs:
                self.graphs[contender].launch()
            elif contender == FLOOR:
                # A copy reads and writes each byte, and so moves as much as two tokens do.
                for _ in range(TOKENS // 2):
                    self.copy.copy_(self.weights)
            else:
                for _ in range(TOKENS):
                    self.captured[contender].replay()
            self.stream.synchronize()
            return (time.perf_counter() - start) / TOKENS

    def result_of(self, contender: int) -> Any:
        for name in ("keys", "values", "logits"):
            self.tensors[name].zero_()
        self.replay(contender)
        return self.tensors["logits"].clone()

    def verify(self, contender: int) -> None:
        # PyTorch's own operators round each result to bf16. Only hotgraph's two must agree to the bit.
        tolerance = {HOTGRAPH: 0, SAME_KERNELS: 0.01, OPERATORS: 0.1, COMPILED: 0.1}.get(contender)
        if tolerance is not None:
            require_close(self.result_of(contender), self.result_of(UNOPTIMIZED), tolerance)
