name: linear
dims: {batch: 150, features: 256, units: 200}
inputs:
  x: f32[batch, features]
  w: f32[units, features]
  bias: f32[units]
compute: |
  y = relu(linear(x, w, bias))
outputs: [y]
