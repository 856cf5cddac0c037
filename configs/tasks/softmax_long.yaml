# Softmax over a large catalogue, as in KernelBench's problem 23: a row outgrows a block's memory.
name: softmax_long
dims: {rows: 4096, cols: 393216}
inputs:
  x: f32[rows, cols]
compute: |
  y = softmax(x, -1)
outputs: [y]
