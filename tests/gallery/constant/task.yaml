# The mean of a normalised row is 0, whatever the row holds.
dims: {rows: 16, cols: 256}
inputs:
  x: f32[rows, cols]
compute: |
  d = x - mean(x, -1)
  y = mean(d * rsqrt(mean(d * d, -1) + 1e-5), -1)
outputs: [y]
include: [../include]
cache: warm
