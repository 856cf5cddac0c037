# A second set with other sizes and operators than any in training.yaml or unseen.yaml, fixed before
# any search was run on it.
name: softmin_odd_bf16
inputs: {x: "bf16[896, 57347]"}
compute: y = softmax(-x, -1)
outputs: [y]
---
name: absmax_scale_long
inputs: {x: "f32[320, 114688]"}
compute: y = x / (amax(abs(x), -1) + 1e-6)
outputs: [y]
---
name: capped_softmax_short_bf16
inputs: {x: "bf16[300000, 169]"}
compute: y = softmax(30 * tanh(x / 30), -1)
outputs: [y]
---
name: layernorm_silu_odd_bf16
inputs: {x: "bf16[22000, 2305]"}
compute: y = silu(layer_norm(x, [2305]))
outputs: [y]
---
name: groupnorm_gelu
inputs: {x: "f32[8, 256, 128, 128]"}
compute: y = gelu(group_norm(x, 32))
outputs: [y]
---
name: channel_centre_f16
inputs: {x: "f16[64, 320, 48, 48]"}
compute: y = relu(x - mean(x, [0, 2, 3]))
outputs: [y]
---
name: entropy_bf16
inputs: {x: "bf16[2048, 40001]"}
compute: p = log_softmax(x, -1); y = -sum(exp(p) * p, -1)
outputs: [y]
---
name: row_norms_long_f16
inputs: {x: "f16[640, 128000]"}
compute: y = sqrt(sum(x * x, -1))
outputs: [y]
---
name: column_mean_square
inputs: {x: "f32[12000, 3840]"}
compute: y = mean(x * x, 0)
outputs: [y]
---
name: log_softmax_columns
inputs: {x: "f32[2560, 12288]"}
compute: y = log_softmax(x, 0)
outputs: [y]
---
name: running_mean_abs_columns
inputs: {x: "f32[5000, 6144]"}
compute: y = cumsum(abs(x), 0) / 5000
outputs: [y]
---
name: negated_transpose_odd_bf16
inputs: {x: "bf16[7001, 7003]"}
compute: y = (-x).T
outputs: [y]
---
name: max_pool_relu_odd_f16
inputs: {x: "f16[80, 96, 83, 83]"}
compute: y = relu(max_pool2d(x, 3, 1, 1))
outputs: [y]
---
name: bias_tanh_odd_bf16
inputs: {x: "bf16[12001, 4097]", b: "bf16[4097]"}
compute: y = tanh(x + b)
outputs: [y]
