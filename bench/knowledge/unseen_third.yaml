# A third set, fixed before the mechanism was tuned on the other two. No task has the sizes or the
# operators of any in the other files.
name: sparse_gate_odd_f16
inputs: {x: "f16[1100, 45001]"}
compute: e = exp(x - amax(x, -1)); y = e * rsqrt(sum(e * e, -1))
outputs: [y]
---
name: min_max_scale_long_bf16
inputs: {x: "bf16[600, 90112]"}
compute: lo = amin(x, -1); y = (x - lo) / (amax(x, -1) - lo + 1e-3)
outputs: [y]
---
name: gated_softmax_short_f16
inputs: {x: "f16[150000, 211]", g: "f16[150000, 211]"}
compute: y = softmax(x, -1) * sigmoid(g)
outputs: [y]
---
name: softmax_backward_odd_bf16
inputs: {p: "bf16[1400, 24001]", g: "bf16[1400, 24001]"}
compute: y = p * (g - sum(p * g, -1))
outputs: [y]
---
name: l1_normalise_tiny_rows
inputs: {x: "f32[600000, 45]"}
compute: y = x / (sum(abs(x), -1) + 1e-6)
outputs: [y]
---
name: channel_absmax_scale_odd_bf16
inputs: {x: "bf16[160, 576, 23, 23]"}
compute: y = x / (amax(abs(x), [0, 2, 3]) + 1e-3)
outputs: [y]
---
name: cosine_similarity_odd_f16
inputs: {a: "f16[1500, 27001]", b: "f16[1500, 27001]"}
compute: y = sum(a * b, -1) * rsqrt(sum(a * a, -1) * sum(b * b, -1) + 1e-6)
outputs: [y]
---
name: temperature_logsumexp_f16
inputs: {x: "f16[900, 100003]"}
compute: y = logsumexp(x * 1.25, -1)
outputs: [y]
---
name: spatial_energy_bf16
inputs: {x: "bf16[700, 1280, 9, 9]"}
compute: y = sqrt(mean(x * x, [2, 3]))
outputs: [y]
---
name: column_variance_odd_bf16
inputs: {x: "bf16[14000, 6007]"}
compute: d = x - mean(x, 0); y = mean(d * d, 0)
outputs: [y]
---
name: column_logsumexp
inputs: {x: "f32[9000, 5120]"}
compute: y = logsumexp(x, 0)
outputs: [y]
---
name: argmax_abs_middle_f16
inputs: {x: "f16[20, 1500, 3001]"}
compute: y = argmax(abs(x), 1)
outputs: [y]
---
name: l1_normalise_columns_f16
inputs: {x: "f16[3200, 17408]"}
compute: y = x / (sum(abs(x), 0) + 1e-3)
outputs: [y]
---
name: running_sigmoid_odd
inputs: {x: "f32[160, 180001]"}
compute: y = cumsum(sigmoid(x), -1)
outputs: [y]
---
name: running_product_sum_columns_odd
inputs: {x: "f32[4500, 4501]", g: "f32[4500, 4501]"}
compute: y = cumsum(x * g, 0)
outputs: [y]
---
name: transpose_add_odd_f16
inputs: {x: "f16[5501, 6203]", b: "f16[6203, 5501]"}
compute: y = x.T + b
outputs: [y]
---
name: heads_last_tanh_odd_bf16
inputs: {x: "bf16[40, 301, 67, 67]"}
compute: y = tanh(x).permute(0, 2, 3, 1)
outputs: [y]
---
name: pool_difference_odd_bf16
inputs: {x: "bf16[72, 80, 93, 93]"}
compute: y = x - avg_pool2d(x, 5, 1, 2)
outputs: [y]
