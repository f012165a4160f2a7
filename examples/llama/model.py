"""Runs llama.yaml on a checkpoint: token numbers in, token numbers out."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import hotgraph

ATTENTION = ("attention_gain", "w_query", "w_key", "w_value", "w_out")
WEIGHTS = ("embedding", *ATTENTION, "mlp_gain", "w_gate", "w_up", "w_down", "final_gain")


def load(folder: Path, params: dict[str, float] | None = None, **options: Any) -> hotgraph.Graph:
    """`folder` has `config.json` and `model.safetensors`. `options` go to `hotgraph.load`."""
    config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
    if config["model_type"] != "llama" or config.get("rope_scaling") or not config.get("tie_word_embeddings"):
        raise ValueError(f"{folder} is not a Llama model with tied embeddings and no RoPE scaling")
    sizes = {
        "layers": config["num_hidden_layers"],
        "heads": config["num_attention_heads"],
        "epsilon": config["rms_norm_eps"],
        "theta": config["rope_theta"],
        "stop_token": config["eos_token_id"],
    }
    return hotgraph.load(
        Path(__file__).with_name("llama.yaml"),
        params=sizes | (params or {}),
        inputs=dict.fromkeys(WEIGHTS, folder / "model.safetensors"),
        **options,
    )


def generate(graph: hotgraph.Graph, prompt: list[int]) -> Iterator[int]:
    """The tokens that follow `prompt`, up to the stop token or the end of the context."""
    tokens, position = graph.read("tokens"), int(graph.read("position")[0])
    if not 0 < len(prompt) < len(tokens):
        raise ValueError(f"the prompt has {len(prompt)} tokens, and the context takes 1 to {len(tokens) - 1}")
    # The cache still holds what the prompt shares with the last one, such as the chat so far.
    position = len(os.path.commonprefix([prompt[:-1], tokens[:position].tolist()]))
    tokens[: len(prompt)] = prompt
    graph.write("tokens", tokens)
    graph.write("position", [position])
    graph.set(prompt=len(prompt))
    while True:
        graph.launch()
        before, position = position, int(graph.read("position")[0])
        if position == before:
            return
        yield from graph.read("tokens")[max(before + 1, len(prompt)) : position + 1].tolist()
