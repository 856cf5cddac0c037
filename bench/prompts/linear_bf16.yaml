name: linear_bf16
dims: {batch: 1000, features: 1024, units: 2048}
inputs:
  x: bf16[batch, features]
  w: bf16[units, features]
  bias: bf16[units]
compute: |
  y = relu(linear(x, w, bias))
outputs: [y]
