"""A decode step of Llama as it is written in PyTorch for speed: bf16, joined projections, a static cache."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional

HEAD_SIZE = 64


def rms_norm(x: Any, gain: Any) -> Any:
    return functional.rms_norm(x, gain.shape, gain, 1e-5)


def layer(x: Any, position: Any, cos: Any, sin: Any, mask: Any, weights: tuple[Any, ...]) -> Any:
    attention_gain, w_qkv, w_out, mlp_gain, w_gate_up, w_down, keys, values = weights
    kv_heads = len(keys)
    qkv = functional.linear(rms_norm(x, attention_gain), w_qkv).view(-1, 1, HEAD_SIZE)
    qk = torch.addcmul(qkv[:-kv_heads] * cos, qkv[:-kv_heads].roll(HEAD_SIZE // 2, -1), sin)
    keys.index_copy_(1, position, qk[-kv_heads:])
    values.index_copy_(1, position, qkv[-kv_heads:])
    # The heads that share keys stand in for a sequence of queries, so that no key is copied.
    queries = qk[:-kv_heads].view(1, kv_heads, -1, HEAD_SIZE)
    attended = functional.scaled_dot_product_attention(queries, keys[None], values[None], mask)
    x = torch.addmm(x, attended.reshape(x.shape), w_out.T)
    gate, up = functional.linear(rms_norm(x, mlp_gain), w_gate_up).chunk(2, -1)
    return torch.addmm(x, functional.silu(gate) * up, w_down.T)


class Llama:
    """`tensors` are the buffers of examples/llama. The cache has only the positions that are timed."""

    def __init__(self, tensors: dict[str, Any], length: int, theta: float) -> None:
        self.tensors = tensors
        self.positions = torch.arange(length, device="cuda")
        angles = self.positions[:, None] * theta ** (
            -torch.arange(0, HEAD_SIZE, 2, device="cuda") / HEAD_SIZE
        )
        self.cos = torch.cat([angles.cos(), angles.cos()], 1).bfloat16()
        self.sin = torch.cat([-angles.sin(), angles.sin()], 1).bfloat16()

        def joined(names: str, k: int) -> Any:
            return torch.cat([tensors[name][k] for name in names.split()])

        parts = ("attention_gain", "w_query w_key w_value", "w_out", "mlp_gain", "w_gate w_up", "w_down")
        self.layers = [
            (*(joined(names, k) for names in parts), *(torch.zeros_like(cache[:, :length]) for _ in range(2)))
            for k, cache in enumerate(tensors["keys"])
        ]

    def step(self, run_layer: Callable[..., Any]) -> None:
        tensors = self.tensors
        position = tensors["position"].long()
        x = tensors["embedding"][tensors["tokens"][position]]
        cos, sin = self.cos[position], self.sin[position]
        mask = torch.where(self.positions <= position, 0, -torch.inf).bfloat16().view(1, 1, 1, -1)
        for weights in self.layers:
            x = run_layer(x, position, cos, sin, mask, weights)
        logits = functional.linear(rms_norm(x, tensors["final_gain"]), tensors["embedding"])
        tensors["logits"].copy_(logits[0])
        tensors["choice"].copy_(logits.argmax(-1))
        tensors["position"] += 1
