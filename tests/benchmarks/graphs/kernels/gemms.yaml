# Linear layers in a row, at a small batch. They write `even` and `odd` in turn.
params: {layers: 120, width: 576, batch: 1}
buffers:
  weights: {type: bf16, shape: [layers, width, width]}
  x: {type: bf16, shape: [64, width]}
  even: {type: bf16, shape: [64, width]}
  odd: {type: bf16, shape: [64, width]}
nodes:
  - gemm: {a: "x[0:batch]", b: "weights[0]", c: "even[0:batch]", transpose_b: true}
  - gemm: {a: "even[0:batch]", b: "weights[1]", c: "odd[0:batch]", transpose_b: true}
  - for: k
    from: 2
    to: layers
    step: 2
    nodes:
      - gemm: {a: "odd[0:batch]", b: "weights[k]", c: "even[0:batch]", transpose_b: true}
      - gemm: {a: "even[0:batch]", b: "weights[k + 1]", c: "odd[0:batch]", transpose_b: true}
