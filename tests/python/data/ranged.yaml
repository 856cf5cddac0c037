name: sum
dims:
  rows: {range: [1, 300], tune_at: [4, 200]}
  cols: 16
inputs:
  lambda: {type: "f32[rows, cols]", strides: [32, 1]}
  state: f32[rows, cols]
  gain: {type: f32, value: 1.5}
compute: |
  state = state + lambda
  y = sum(lambda * gain, -1)
outputs: [y]
updates: [state]
