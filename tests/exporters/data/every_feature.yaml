name: subject
dims: {n: 4096}
inputs:
  x: f32[n]
  gain: {type: f32, value: 1.5}
  state: f32[n]
compute: |
  state = state + x
  y = (x * gain + 0.25) / sum(x * x, 0)
outputs: [y]
updates: [state]
