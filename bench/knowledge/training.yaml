# What the knowledge base learns from: the kinds of task in configs/tasks/ and
# bench/awkward_tasks.yaml, at 100 to 300 MB.
name: softmax_vocab_bf16
inputs: {x: "bf16[1024, 50257]"}
compute: y = softmax(x, -1)
outputs: [y]
---
name: softmax_long
inputs: {x: "f32[256, 131072]"}
compute: y = softmax(x, -1)
outputs: [y]
---
name: softmax_32k
inputs: {x: "f32[1024, 32000]"}
compute: y = softmax(x, -1)
outputs: [y]
---
name: softmax_short
inputs: {x: "f32[131072, 197]"}
compute: y = softmax(x, -1)
outputs: [y]
---
name: softmax_short_bf16
inputs: {x: "bf16[262144, 197]"}
compute: y = softmax(x, -1)
outputs: [y]
---
name: rmsnorm
inputs: {x: "bf16[16384, 4096]", w: "bf16[4096]"}
compute: y = x * rsqrt(mean(x * x, -1) + 1e-5) * w
outputs: [y]
---
name: layernorm_odd_bf16
inputs: {x: "bf16[16384, 3001]", w: "bf16[3001]", b: "bf16[3001]"}
compute: y = layer_norm(x, [3001], w, b)
outputs: [y]
---
name: groupnorm_silu
inputs: {x: "f16[10, 320, 128, 128]", w: "f16[320]", b: "f16[320]"}
compute: y = silu(group_norm(x, 32, w, b, 1e-5))
outputs: [y]
---
name: batchnorm
inputs: {x: "f32[48, 192, 56, 56]"}
compute: d = x - mean(x, [0, 2, 3]); y = d * rsqrt(mean(d * d, [0, 2, 3]) + 1e-5)
outputs: [y]
---
name: batchnorm_f16
inputs: {x: "f16[128, 512, 28, 28]"}
compute: d = x - mean(x, [0, 2, 3]); y = d * rsqrt(mean(d * d, [0, 2, 3]) + 1e-5)
outputs: [y]
---
name: batchnorm_odd_bf16
inputs: {x: "bf16[256, 640, 17, 17]"}
compute: d = x - mean(x, [0, 2, 3]); y = d * rsqrt(mean(d * d, [0, 2, 3]) + 1e-5)
outputs: [y]
---
name: cross_entropy
inputs: {x: "f32[1024, 50257]", labels: {type: "i64[1024]", range: [0, 50256]}}
compute: y = cross_entropy(x, labels)
outputs: [y]
---
name: kl_divergence
inputs: {x: "bf16[1024, 50257]", b: "bf16[1024, 50257]"}
compute: p = log_softmax(x, -1); y = sum(exp(p) * (p - log_softmax(b, -1)), -1)
outputs: [y]
---
name: argmax_bf16
inputs: {x: "bf16[512, 151936]"}
compute: y = argmax(x, -1)
outputs: [y]
---
name: global_pool
inputs: {x: "f16[1024, 2048, 7, 7]"}
compute: y = mean(x, [2, 3])
outputs: [y]
---
name: column_sum
inputs: {x: "f32[16384, 3072]"}
compute: y = sum(x, 0)
outputs: [y]
---
name: column_sum_odd_bf16
inputs: {x: "bf16[16384, 5003]"}
compute: y = sum(x, 0)
outputs: [y]
---
name: argmin_middle_odd
inputs: {x: "f32[12, 1024, 4095]"}
compute: y = argmin(x, 1)
outputs: [y]
---
name: softmax_columns
inputs: {x: "f32[4096, 8192]"}
compute: y = softmax(x, 0)
outputs: [y]
---
name: rmsnorm_columns_bf16
inputs: {x: "bf16[2048, 24576]"}
compute: y = x * rsqrt(mean(x * x, 0) + 1e-5)
outputs: [y]
---
name: cumsum_rows
inputs: {x: "f32[256, 128256]"}
compute: y = cumsum(x, -1)
outputs: [y]
---
name: cumsum_one_row
inputs: {x: "f32[33554432]"}
compute: y = cumsum(x, 0)
outputs: [y]
---
name: cumsum_columns
inputs: {x: "f32[8192, 4096]"}
compute: y = cumsum(x, 0)
outputs: [y]
---
name: cumsum_columns_odd
inputs: {x: "f32[4000, 7001]"}
compute: y = cumsum(x, 0)
outputs: [y]
---
name: transpose_odd_bf16
inputs: {x: "bf16[8191, 6145]"}
compute: y = x.T
outputs: [y]
---
name: transpose_odd
inputs: {x: "f32[5003, 6007]"}
compute: y = x.T
outputs: [y]
---
name: nchw_to_nhwc
inputs: {x: "f16[64, 256, 56, 56]"}
compute: y = x.permute(0, 2, 3, 1)
outputs: [y]
---
name: max_pool
inputs: {x: "f32[48, 64, 112, 112]"}
compute: y = max_pool2d(x, 3, stride=2, padding=1)
outputs: [y]
---
name: max_pool_odd_bf16
inputs: {x: "bf16[64, 64, 111, 111]"}
compute: y = max_pool2d(x, 3, 1, 1)
outputs: [y]
---
name: avg_pool_odd
inputs: {x: "f32[96, 256, 35, 35]"}
compute: y = avg_pool2d(x, 3, 1, 1)
outputs: [y]
---
name: depthwise_conv
inputs: {x: "f32[8, 64, 256, 256]", w: "f32[64, 1, 3, 3]"}
compute: y = conv2d(x, w, groups=64)
outputs: [y]
---
name: bias_gelu_odd_bf16
inputs: {x: "bf16[10007, 5003]", b: "bf16[5003]"}
compute: y = gelu(x + b)
outputs: [y]
