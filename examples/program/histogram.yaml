# Takes the kernels of histogram.cu, a whole program with its main, its launches and its host headers, as it stands.
#
#   fill --+-> count
#   clear -+
#
# Change live: n, and bins, which recompiles the file.
params:
  n: {default: 20000, min: 1}
  bins: {default: 64, min: 2, max: 4096}

let:
  # The values go round 0, 1, ..., bins - 1, 0.
  rounds: n // (bins + 1)
  rest: n % (bins + 1)

modules:
  program: {file: histogram.cu, defines: {BINS: bins}}

buffers:
  values: {type: i32, shape: n}
  counts: {type: u32, shape: bins}

nodes:
  - {id: fill, kernel: fill, threads: n, args: [values, n]}
  - {id: clear, map: counts = 0}
  - {id: count, kernel: count, threads: n, args: [values, n, counts]}

outputs: [counts]
checks: [{buffer: counts, equals: "rounds * select(i == 0, 2, 1) + select(i < rest, 1, 0)"}]
