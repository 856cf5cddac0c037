dims: {rows: 200, classes: 10}
inputs:
  x: f32[rows, classes]
  labels: {type: "i64[rows]", range: [0, classes - 1], special: -100}
compute: |
  loss = cross_entropy(x, labels, ignore_index=-100)
outputs: [loss]
include: [../include]
cache: warm
