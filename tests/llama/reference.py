"""Llama in NumPy, from its definition, and checkpoints to run it on. It shares no code with the example."""

import json
import struct

import numpy as np

SMOLLM2_135M = {
    "model_type": "llama",
    "tie_word_embeddings": True,
    "hidden_size": 576,
    "intermediate_size": 1536,
    "num_hidden_layers": 30,
    "num_attention_heads": 9,
    "num_key_value_heads": 3,
    "vocab_size": 49152,
    "rms_norm_eps": 1e-5,
    "rope_theta": 100000,
    "eos_token_id": 2,
}


def tensor_shapes(config):
    width, hidden = config["hidden_size"], config["intermediate_size"]
    kv_width = width // config["num_attention_heads"] * config["num_key_value_heads"]
    layer = {
        "input_layernorm": (width,),
        "self_attn.q_proj": (width, width),
        "self_attn.k_proj": (kv_width, width),
        "self_attn.v_proj": (kv_width, width),
        "self_attn.o_proj": (width, width),
        "post_attention_layernorm": (width,),
        "mlp.gate_proj": (hidden, width),
        "mlp.up_proj": (hidden, width),
        "mlp.down_proj": (width, hidden),
    }
    shapes = {"embed_tokens": (config["vocab_size"], width), "norm": (width,)}
    for k in range(config["num_hidden_layers"]):
        shapes |= {f"layers.{k}.{name}": shape for name, shape in layer.items()}
    return shapes


def write_seeded_checkpoint(folder, config):
    """Random bf16 weights, such that values keep their size from layer to layer."""
    random, header, tensors, end = np.random.default_rng(0), {}, [], 0
    for name, shape in tensor_shapes(config).items():
        noise = 2 * random.random(shape, np.float32) - 1
        values = 1 + noise / 5 if len(shape) == 1 else noise * (3 / shape[1]) ** 0.5
        tensors.append((values.view("<u4") >> 16).astype("<u2"))
        start, end = end, end + tensors[-1].nbytes
        header[f"model.{name}.weight"] = {"dtype": "BF16", "shape": shape, "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    with open(folder / "model.safetensors", "wb") as file:
        file.writelines([struct.pack("<Q", len(text)), text, *tensors])
    (folder / "config.json").write_text(json.dumps(config))


class Checkpoint:
    def __init__(self, folder):
        self.config = json.loads((folder / "config.json").read_text())
        raw = np.memmap(folder / "model.safetensors", np.uint8, "r")
        (length,) = struct.unpack_from("<Q", raw)
        self.header, self.data = json.loads(bytes(raw[8 : 8 + length])), raw[8 + length :]

    def __getitem__(self, name):
        entry = self.header[f"model.{name}.weight"]
        assert entry["dtype"] == "BF16"
        bits = self.data[slice(*entry["data_offsets"])].view("<u2").astype("<u4") << 16
        return np.asarray(bits).view("<f4").reshape(entry["shape"])


def logits(folder, tokens):
    """A row for each position, computed for all at once, with no cache."""
    weights = Checkpoint(folder)
    config, count = weights.config, len(tokens)
    heads = config["num_attention_heads"]
    size, group = config["hidden_size"] // heads, heads // config["num_key_value_heads"]
    angles = np.arange(count)[:, None] / config["rope_theta"] ** (np.arange(0, size, 2) / size)
    cos, sin = (np.tile(f(angles), 2).astype(np.float32) for f in (np.cos, np.sin))
    future = np.triu(np.full((count, count), -np.inf, np.float32), 1)

    def norm(x, name):
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + config["rms_norm_eps"]) * weights[name]

    def by_head(x):
        return x.reshape(count, -1, size).transpose(1, 0, 2)

    def rotate(x):
        first, second = np.split(x, 2, -1)
        return x * cos + np.concatenate([-second, first], -1) * sin

    x = weights["embed_tokens"][tokens]
    for layer in (f"layers.{k}" for k in range(config["num_hidden_layers"])):
        h = norm(x, f"{layer}.input_layernorm")
        q, k, v = (by_head(h @ weights[f"{layer}.self_attn.{name}_proj"].T) for name in "qkv")
        scores = rotate(q) @ rotate(k).repeat(group, 0).transpose(0, 2, 1) / size**0.5 + future
        shares = np.exp(scores - scores.max(-1, keepdims=True))
        attended = shares / shares.sum(-1, keepdims=True) @ v.repeat(group, 0)
        x = x + attended.transpose(1, 0, 2).reshape(count, -1) @ weights[f"{layer}.self_attn.o_proj"].T
        h = norm(x, f"{layer}.post_attention_layernorm")
        gate, up = (h @ weights[f"{layer}.mlp.{name}_proj"].T for name in ("gate", "up"))
        x = x + (gate * (1 + np.tanh(gate / 2)) / 2 * up) @ weights[f"{layer}.mlp.down_proj"].T
    return norm(x, "norm") @ weights["embed_tokens"].T
