# The tasks of docs/ablations.md, fixed before any was measured. The first three are also searched
# live. A product has one or two thousand million terms at most, so that bad schedules and the
# oracle are quick too.
name: linear_gelu_bf16
inputs: {x: "bf16[2048, 768]", w: "bf16[1024, 768]", bias: "bf16[1024]"}
compute: y = gelu(linear(x, w, bias))
outputs: [y]
---
name: conv3x3_relu_f16
inputs: {x: "f16[8, 64, 56, 56]", w: "f16[64, 64, 3, 3]", bias: "f16[64]"}
compute: y = relu(conv2d(x, w, bias, padding=1))
outputs: [y]
---
name: softmax_long_rows
inputs: {x: "f32[96, 163840]"}
compute: y = softmax(x, -1)
outputs: [y]
---
name: causal_attention_bf16
inputs: {q: "bf16[4, 8, 512, 64]", k: "bf16[4, 8, 512, 64]", v: "bf16[4, 8, 512, 64]"}
compute: y = scaled_dot_product_attention(q, k, v, is_causal=True)
outputs: [y]
---
name: matmul_odd
inputs: {a: "f32[1100, 700]", b: "f32[700, 900]"}
compute: y = a @ b
outputs: [y]
---
name: strided_conv_pool
precision: tf32
inputs: {x: "f32[16, 16, 96, 96]", w: "f32[48, 16, 5, 5]"}
compute: y = max_pool2d(conv2d(x, w, stride=2, padding=2), 2)
outputs: [y]
---
name: biased_attention_f16
inputs:
  q: f16[4, 8, 384, 96]
  k: f16[4, 8, 384, 96]
  v: f16[4, 8, 384, 96]
  bias: f16[8, 384, 384]
compute: y = softmax(q @ k.mT * 0.1 + bias, -1) @ v
outputs: [y]
---
name: matmul_deep_f16
inputs: {a: "f16[192, 16384]", b: "f16[16384, 320]"}
compute: y = a @ b
outputs: [y]
---
name: column_variance_bf16
inputs: {x: "bf16[98304, 500]"}
compute: y = var(x, 0)
outputs: [y]
---
name: groupnorm_silu_f16
inputs: {x: "f16[8, 128, 160, 160]", w: "f16[128]", b: "f16[128]"}
compute: y = silu(group_norm(x, 8, w, b))
outputs: [y]
