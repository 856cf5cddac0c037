# What warm and cold searches are measured on. Each has other sizes than any training task, and
# other operators. They were fixed before any search was run on them.
name: log_softmax_odd_f16
inputs: {x: "f16[768, 65003]"}
compute: y = log_softmax(x * 0.7, -1)
outputs: [y]
---
name: l2_normalise_long
inputs: {x: "f32[384, 98304]"}
compute: y = x / sqrt(sum(x * x, -1) + 1e-12)
outputs: [y]
---
name: biased_softmax_short_f16
inputs: {x: "f16[2400, 145, 145]", b: "f16[145, 145]"}
compute: y = softmax(x * 0.125 + b, -1)
outputs: [y]
---
name: rmsnorm_gelu_odd_f16
inputs: {x: "f16[20000, 2731]", w: "f16[2731]"}
compute: y = gelu(x * rsqrt(mean(x * x, -1) + 1e-6) * w)
outputs: [y]
---
name: instance_norm_relu
inputs: {x: "bf16[8, 96, 256, 256]"}
compute: d = x - mean(x, [2, 3]); y = relu(d * rsqrt(mean(d * d, [2, 3]) + 1e-5))
outputs: [y]
---
name: batchnorm_silu_bf16
inputs: {x: "bf16[96, 384, 40, 40]"}
compute: d = x - mean(x, [0, 2, 3]); y = silu(d * rsqrt(mean(d * d, [0, 2, 3]) + 1e-3))
outputs: [y]
---
name: channel_rms_odd_f16
inputs: {x: "f16[192, 768, 19, 19]"}
compute: y = x * rsqrt(mean(x * x, [0, 2, 3]) + 1e-5)
outputs: [y]
---
name: soft_cross_entropy
inputs: {x: "f16[1280, 32003]", t: "f16[1280, 32003]"}
compute: y = sum(-t * log_softmax(x, -1), -1)
outputs: [y]
---
name: column_absmax_odd_f16
inputs: {x: "f16[24000, 4099]"}
compute: y = amax(abs(x), 0)
outputs: [y]
---
name: column_dot_bf16
inputs: {x: "bf16[20000, 2560]", g: "bf16[20000, 2560]"}
compute: y = sum(x * g, 0)
outputs: [y]
---
name: standardise_columns
inputs: {x: "f32[3000, 10240]"}
compute: d = x - mean(x, 0); y = d * rsqrt(mean(d * d, 0) + 1e-5)
outputs: [y]
---
name: running_energy
inputs: {x: "f32[96, 320000]"}
compute: y = cumsum(x * x, -1)
outputs: [y]
---
name: running_sum_over_time
inputs: {x: "f32[4, 6000, 1280]"}
compute: y = cumsum(abs(x), 1)
outputs: [y]
---
name: scaled_transpose_odd_f16
inputs: {x: "f16[6, 2049, 4097]"}
compute: y = (x * 0.5).permute(0, 2, 1)
outputs: [y]
---
name: nhwc_to_nchw_relu
inputs: {x: "bf16[96, 48, 48, 240]"}
compute: y = relu(x).permute(0, 3, 1, 2)
outputs: [y]
---
name: avg_pool_odd_f16
inputs: {x: "f16[96, 96, 73, 73]"}
compute: y = avg_pool2d(relu(x), 3, 1, 1)
outputs: [y]
---
name: depthwise_5x5_relu
inputs: {x: "f32[16, 96, 128, 128]", w: "f32[96, 1, 5, 5]"}
compute: y = relu(conv2d(x, w, groups=96))
outputs: [y]
---
name: scale_shift_silu_odd_f16
inputs: {x: "f16[16001, 3001]", s: "f16[3001]", b: "f16[3001]"}
compute: y = silu(x * s + b)
outputs: [y]
