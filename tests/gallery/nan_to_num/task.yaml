dims: {n: 512}
inputs:
  x: f32[n]
compute: |
  y = nan_to_num(x, nan=0.0, posinf=1e4, neginf=-5e3)
outputs: [y]
include: [../include]
cache: warm
