# 65,537 stretches of 32 terms, the last of them short.
dims: {n: 65536 * 32 + 5}
inputs:
  x: f32[n]
compute: |
  y = sum(x * x, 0)
outputs: [y]
include: [../include]
cache: warm
