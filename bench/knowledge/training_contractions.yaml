# Contractions to learn from, with the layers' sizes of the models that they are named for. They
# were fixed before any was measured. Each has 3,000 million terms at most, so that its plain
# program and its oracle are quick.
name: bert_projection_residual
inputs: {x: "f32[1536, 1024]", w: "f32[1024, 1024]", bias: "f32[1024]", skip: "f32[1536, 1024]"}
compute: y = linear(x, w, bias) + skip
outputs: [y]
---
name: deit_mlp_gelu
inputs: {x: "f32[1576, 384]", w: "f32[384, 1536]", bias: "f32[1536]"}
compute: y = gelu(x @ w + bias)
outputs: [y]
---
name: gpt2_qkv_tf32
precision: tf32
inputs: {x: "f32[1536, 768]", w: "f32[768, 2304]", bias: "f32[2304]"}
compute: y = x @ w + bias
outputs: [y]
---
name: alexnet_classifier_relu_tf32
precision: tf32
inputs: {x: "f32[64, 9216]", w: "f32[4096, 9216]", bias: "f32[4096]"}
compute: y = relu(linear(x, w, bias))
outputs: [y]
---
name: smollm_swiglu_bf16
inputs: {x: "bf16[1536, 576]", gate: "bf16[1536, 576]", up: "bf16[1536, 576]"}
compute: y = silu(linear(x, gate)) * linear(x, up)
outputs: [y]
---
name: llama_down_residual_bf16
inputs: {x: "bf16[48, 11008]", w: "bf16[4096, 11008]", skip: "bf16[48, 4096]"}
compute: y = linear(x, w) + skip
outputs: [y]
---
name: resnet_conv3x3_residual
inputs: {x: "f32[12, 128, 28, 28]", w: "f32[128, 128, 3, 3]", skip: "f32[12, 128, 28, 28]"}
compute: y = relu(conv2d(x, w, padding=1) + skip)
outputs: [y]
---
name: resnet_stem_tf32
precision: tf32
inputs: {x: "f32[12, 3, 224, 224]", w: "f32[64, 3, 7, 7]", bias: "f32[64]"}
compute: y = relu(conv2d(x, w, bias, stride=2, padding=3))
outputs: [y]
---
name: yolo_downsample_silu_bf16
inputs: {x: "bf16[12, 64, 80, 80]", w: "bf16[128, 64, 3, 3]", bias: "bf16[128]"}
compute: y = silu(conv2d(x, w, bias, stride=2, padding=1))
outputs: [y]
---
name: ddpm_conv3x3_time_bf16
inputs: {x: "bf16[14, 128, 32, 32]", w: "bf16[128, 128, 3, 3]", time: "bf16[14, 128, 1, 1]"}
compute: y = conv2d(x, w, padding=1) + time
outputs: [y]
---
name: dcgan_transposed_relu
inputs: {x: "f32[16, 128, 16, 16]", w: "f32[128, 64, 4, 4]"}
compute: y = relu(conv_transpose2d(x, w, stride=2, padding=1))
outputs: [y]
---
name: unet_upsample_tf32
precision: tf32
inputs: {x: "f32[2, 128, 128, 128]", w: "f32[128, 64, 2, 2]", bias: "f32[64]"}
compute: y = conv_transpose2d(x, w, bias, stride=2)
outputs: [y]
---
name: vit_attention
inputs: {q: "f32[8, 12, 197, 64]", k: "f32[8, 12, 197, 64]", v: "f32[8, 12, 197, 64]"}
compute: y = scaled_dot_product_attention(q, k, v)
outputs: [y]
---
name: diffusion_cross_attention_tf32
precision: tf32
inputs: {q: "f32[8, 8, 1024, 80]", k: "f32[8, 8, 77, 80]", v: "f32[8, 8, 77, 80]"}
compute: y = scaled_dot_product_attention(q, k, v)
outputs: [y]
---
name: whisper_attention_bf16
inputs: {q: "bf16[1, 6, 1500, 64]", k: "bf16[1, 6, 1500, 64]", v: "bf16[1, 6, 1500, 64]"}
compute: y = scaled_dot_product_attention(q, k, v)
outputs: [y]
---
name: pythia_causal_attention_bf16
inputs: {q: "bf16[1, 16, 768, 128]", k: "bf16[1, 16, 768, 128]", v: "bf16[1, 16, 768, 128]"}
compute: y = scaled_dot_product_attention(q, k, v, is_causal=True)
outputs: [y]
