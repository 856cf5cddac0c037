# Checks mask some, most and all of the scores.
dims: {rows: 12, cols: 3001}
inputs:
  x: {type: "f32[rows, cols]", special: -inf}
compute: |
  y = softmax(x, -1)
outputs: [y]
include: [../include]
cache: warm
