# A Llama-style language model that generates text, with its weights straight from the checkpoint. The defaults
# suit SmolLM2-135M. chat.py fetches it, and gives this pipeline its prompt.
#
#   while no stop token:  embed -> 30 x layer -> norm -> logits -> sample -> advance
#   layer:                norm -> qkv -> attend -> out -> norm -> gate_up -> down
#
# One launch takes up to `steps` tokens, and the next goes on where it stopped. No token passes through the host.
#
# Change live: temperature, seed, prompt, steps and stop_token.
params:
  temperature: {default: 0.0, min: 0, doc: 0 always takes the likeliest token}
  seed: {default: 0, min: 0, max: 2**31 - 1}
  prompt: {default: 1, min: 1, doc: how many of the tokens are given}
  steps: {default: 8, min: 1, doc: tokens in one launch}
  stop_token: 2
  context: {default: 2048, min: 1, doc: the most tokens that the model sees}
  # The rest are as in the checkpoint's config.json.
  layers: 30
  heads: 9
  epsilon: 1e-5
  theta: 1e5

let:
  vocabulary: embedding.shape[0]
  width: embedding.shape[1]
  hidden: w_gate.shape[1]
  head: width // heads
  kv_heads: w_key.shape[1] // head

modules:
  llama:
    file: llama.cu
    defines: {WIDTH: width, HIDDEN: hidden, HEADS: heads, KV_HEADS: kv_heads, CONTEXT: context}

x-once: &once {file: model.safetensors, type: bf16}
x-per-layer: &per_layer {<<: *once, stack: layers}

buffers:
  embedding: {<<: *once, tensor: model.embed_tokens.weight}
  attention_gain: {<<: *per_layer, tensor: "model.layers.{k}.input_layernorm.weight"}
  w_query: {<<: *per_layer, tensor: "model.layers.{k}.self_attn.q_proj.weight"}
  w_key: {<<: *per_layer, tensor: "model.layers.{k}.self_attn.k_proj.weight"}
  w_value: {<<: *per_layer, tensor: "model.layers.{k}.self_attn.v_proj.weight"}
  w_out: {<<: *per_layer, tensor: "model.layers.{k}.self_attn.o_proj.weight"}
  mlp_gain: {<<: *per_layer, tensor: "model.layers.{k}.post_attention_layernorm.weight"}
  w_gate: {<<: *per_layer, tensor: "model.layers.{k}.mlp.gate_proj.weight"}
  w_up: {<<: *per_layer, tensor: "model.layers.{k}.mlp.up_proj.weight"}
  w_down: {<<: *per_layer, tensor: "model.layers.{k}.mlp.down_proj.weight"}
  final_gain: {<<: *once, tensor: model.norm.weight}

  tokens: {type: i32, shape: context + 1}  # The prompt, then the reply.
  position: {type: i32, shape: 1}  # The token to take next. The cache has all before it.
  keys: &cache {type: bf16, shape: [layers, kv_heads, context, head]}
  values: *cache

  rotation: {type: c64, shape: head // 2}  # Rotary position embedding.
  x: &activations {type: f32, shape: [1, width]}  # The residual stream.
  normed: *activations
  query: *activations
  attended: *activations
  gated: {type: f32, shape: hidden}
  logits: {type: f32, shape: vocabulary}
  bits: {type: u32, shape: vocabulary, scratch: true}
  choice: {type: i32, shape: 1}

graphs:
  rms_norm:
    buffers: [gain]
    locals: {mean_square: {type: f32, shape: [1, 1]}}
    nodes:
      - reduce: mean_square = mean(x * x, axis=-1)
      - map: normed = x * rsqrt(mean_square + epsilon) * gain

  layer:
    params: {k: 0}
    nodes:
      - {id: attention_norm, graph: rms_norm, with: {gain: "attention_gain[k]"}}
      - id: qkv
        kernel: project_qkv
        threads: 16 * head * (heads + 2 * kv_heads)
        args: [normed, "w_query[k]", "w_key[k]", "w_value[k]", rotation, position, query, "keys[k]", "values[k]"]
      - {id: attend, kernel: attend, grid: heads, block: 512, args: [query, "keys[k]", "values[k]", position, attended]}
      - {id: out, kernel: add_product<WIDTH>, threads: 32 * width, args: [attended, "w_out[k]", x]}
      - {id: mlp_norm, graph: rms_norm, with: {gain: "mlp_gain[k]"}}
      - {id: gate_up, kernel: swiglu, threads: 32 * hidden, args: [normed, "w_gate[k]", "w_up[k]", gated]}
      - {id: down, kernel: add_product<HIDDEN>, threads: 32 * width, args: [gated, "w_down[k]", x]}

  # Adding Gumbel noise and taking the largest draws from softmax(logits / temperature). The noise is a hash of
  # the seed, the position and the token.
  sample:
    nodes:
      - map: bits = (seed * 0x9E3779B1 + position[0] * vocabulary + i) & 0xFFFFFFFF
      - {for: round, to: 3, nodes: [{map: bits = (bits ^ bits >> 16) * 0x45D9F3B & 0xFFFFFFFF}]}
      - reduce: choice = argmax(logits - temperature * log(-log((f32(bits >> 9) + 0.5) / 2**23)))

nodes:
  - id: generate
    while: position[0] < context and (position[0] < prompt or tokens[position[0]] != stop_token)
    limit: steps
    on_limit: stop
    nodes:
      - {id: rotation, map: "rotation = exp(complex(0, position[0] * theta ** (-2 * i / head)))"}
      - {id: embed, map: "x = embedding[tokens[position[0]], i]"}
      - {id: layers, for: k, to: layers, nodes: [{id: layer, graph: layer, with: {k: k}}]}
      - {id: final_norm, graph: rms_norm, with: {gain: final_gain}}
      - {id: logits, kernel: product, threads: 32 * vocabulary, args: [normed, embedding, vocabulary, logits]}
      - {id: sample, graph: sample}
      - {id: append, map: "tokens = select(i == position[0] + 1 and i >= prompt, choice[0], tokens)"}
      - {id: advance, map: position = position + 1}

outputs: [tokens]
