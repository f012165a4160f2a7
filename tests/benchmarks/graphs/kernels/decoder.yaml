# One token of a Llama-style decoder, with the shapes of SmolLM2-135M.
params: {layers: 30, vocabulary: 49152, context: 512}
let: {width: 576, hidden: 1536, heads: 9, kv_heads: 3, head: 64, projected: (heads + 2 * kv_heads) * head}
modules: {decoder: {file: decoder.cu}}
buffers:
  embedding: {type: bf16, shape: [vocabulary, width]}
  attention_gain: {type: bf16, shape: [layers, width]}
  mlp_gain: {type: bf16, shape: [layers, width]}
  final_gain: {type: bf16, shape: width}
  w_qkv: {type: bf16, shape: [layers, projected, width]}
  w_out: {type: bf16, shape: [layers, width, width]}
  w_gate: {type: bf16, shape: [layers, hidden, width]}
  w_up: {type: bf16, shape: [layers, hidden, width]}
  w_down: {type: bf16, shape: [layers, width, hidden]}
  keys: {type: bf16, shape: [layers, kv_heads, context, head]}
  values: {type: bf16, shape: [layers, kv_heads, context, head]}
  tokens: {type: i32, shape: context + 1, init: (7919 * i + 1) % vocabulary}
  choices: {type: i32, shape: context}
  position: {type: i32, shape: 1}
  x: {type: f32, shape: width}
  qkv: {type: f32, shape: projected}
  attended: {type: f32, shape: width}
  activation: {type: f32, shape: hidden}
  logits: {type: f32, shape: vocabulary}
nodes:
  - {kernel: look_up, grid: 1, block: width, args: [tokens, position, embedding, x]}
  - for: k
    to: layers
    nodes:
      - {kernel: project<1>, grid: projected // 8, args: [x, "attention_gain[k]", "w_qkv[k]", qkv]}
      - kernel: attention
        grid: heads
        shared: 4 * context
        args: [qkv, position, context, "keys[k]", "values[k]", attended]
      - {kernel: add_product<576>, grid: width // 4, block: 128, args: [attended, "w_out[k]", x]}
      - {kernel: gated_mlp, grid: hidden // 8, args: [x, "mlp_gain[k]", "w_gate[k]", "w_up[k]", activation]}
      - {kernel: add_product<1536>, grid: width // 4, block: 128, args: [activation, "w_down[k]", x]}
  - {kernel: project<4>, grid: vocabulary // 32, args: [x, final_gain, embedding, logits]}
  - {kernel: choose, grid: 1, block: 1024, args: [logits, vocabulary, choices, position]}
