# The size fills no whole number of blocks or vectors.
dims: {n: 4099}
inputs:
  x: f32[n]
  gain: {type: f32, value: 1.5}
compute: |
  y = relu(x) * gain
outputs: [y]
include: [../include]
cache: warm
