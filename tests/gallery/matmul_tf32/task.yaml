dims: {m: 32, k: 512, n: 32}
inputs:
  a: f32[m, k]
  b: f32[k, n]
compute: |
  c = a @ b
outputs: [c]
precision: tf32
include: [../include]
cache: warm
