# The plan of arms.py. A trial task's seed is its place in the list, from 1.
# A mechanism pays if its winners or its first answers are `better`, and neither is `worse`.
training_answers: [2, 2, 1]    # For each task, in each wave.
trial_answers: 2               # For each task and arm, one in each wave.

# Five at most, as a run has no more under way at once.
training:
  - name: attention
    inputs: {q: "f32[1, 4, 200, 48]", k: "f32[1, 4, 200, 48]", v: "f32[1, 4, 200, 48]"}
    compute: y = scaled_dot_product_attention(q, k, v)
  - name: transposed_conv
    inputs: {x: "f32[2, 32, 23, 23]", w: "f32[32, 20, 4, 4]"}
    compute: y = relu(conv_transpose2d(x, w, stride=2, padding=1))
  - name: depthwise_silu
    inputs: {x: "f32[2, 40, 45, 45]", w: "f32[40, 1, 7, 7]"}
    compute: y = silu(conv2d(x, w, padding=3, groups=40))
  - name: linear_bf16
    inputs: {x: "bf16[130, 420]", w: "bf16[270, 420]", b: "bf16[270]"}
    compute: y = relu(linear(x, w, b))
  - name: conv_pool
    inputs: {x: "f32[2, 14, 52, 52]", w: "f32[22, 14, 3, 3]"}
    compute: y = max_pool2d(relu(conv2d(x, w)), 2)

# None has the computation of a training task, but each is near enough to one to be offered its
# insights. All are awkward contractions: on norms and pointwise work, a model's first answers are
# at the memory's limit, and so cannot differ.
trial:
  - name: causal_attention
    inputs: {q: "f32[1, 5, 230, 40]", k: "f32[1, 5, 230, 40]", v: "f32[1, 5, 230, 40]"}
    compute: y = scaled_dot_product_attention(q, k, v, is_causal=True)
  - name: biased_attention
    inputs: {q: "f32[6, 140, 56]", k: "f32[6, 140, 56]", v: "f32[6, 140, 56]", bias: "f32[140, 140]"}
    compute: y = softmax(q @ k.mT * 0.13 + bias, -1) @ v
  - name: capped_cross_attention
    inputs: {q: "f32[4, 310, 64]", k: "f32[4, 77, 64]", v: "f32[4, 77, 64]"}
    compute: y = softmax(20 * tanh(q @ k.mT / 160), -1) @ v
  - name: transposed_conv3x3
    inputs: {x: "f32[2, 36, 27, 27]", w: "f32[36, 26, 3, 3]", b: "f32[26]"}
    compute: y = conv_transpose2d(x, w, b, stride=2, padding=1)
  - name: transposed_conv1d
    inputs: {x: "f32[3, 40, 410]", w: "f32[40, 28, 8]"}
    compute: y = tanh(conv_transpose1d(x, w, stride=4, padding=2))
  - name: transposed_conv3d
    inputs: {x: "f32[1, 24, 8, 11, 11]", w: "f32[24, 14, 3, 3, 3]"}
    compute: y = conv_transpose3d(x, w, stride=2)
  - name: depthwise_dilated
    inputs: {x: "f32[2, 36, 51, 51]", w: "f32[36, 1, 7, 7]", b: "f32[36]"}
    compute: y = gelu(conv2d(x, w, b, padding=6, dilation=2, groups=36))
  - name: depthwise_strided
    inputs: {x: "f32[2, 30, 59, 59]", w: "f32[30, 1, 7, 7]"}
    compute: y = relu(conv2d(x, w, stride=2, padding=3, groups=30))
  - name: depthwise_3d
    inputs: {x: "f32[1, 28, 14, 19, 19]", w: "f32[28, 1, 3, 3, 5]"}
    compute: y = conv3d(x, w, padding=1, groups=28)
  - name: linear_gelu_bf16
    inputs: {x: "bf16[77, 500]", w: "bf16[310, 500]", b: "bf16[310]"}
    compute: y = gelu(linear(x, w, b))
  - name: batched_matmul_bf16
    inputs: {a: "bf16[18, 70, 150]", b: "bf16[18, 150, 58]"}
    compute: y = a @ b
  - name: gated_linear_bf16
    inputs: {x: "bf16[90, 340]", gate: "bf16[210, 340]", up: "bf16[210, 340]"}
    compute: y = silu(linear(x, gate)) * linear(x, up)
  - name: conv_average_pool
    inputs: {x: "f32[2, 10, 61, 61]", w: "f32[26, 10, 3, 3]", b: "f32[26]"}
    compute: y = avg_pool2d(tanh(conv2d(x, w, b)), 3)
  - name: conv_channel_minimum
    inputs: {x: "f32[2, 18, 47, 47]", w: "f32[21, 18, 3, 3]"}
    compute: y = amin(conv2d(x, w, padding=1), 1)
  - name: conv5x5_pool
    inputs: {x: "f32[3, 6, 56, 56]", w: "f32[18, 6, 5, 5]"}
    compute: y = max_pool2d(conv2d(x, w), 2)
