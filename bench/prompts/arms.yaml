# The plan of arms.py. A trial task's seed is its place in the list, from 1.
training_answers: [2, 2, 1]    # For each task, in each wave.
trial_answers: 2               # For each task and arm, one in each wave.

# Five at most, as a run has no more under way at once.
training:
  - name: softmax
    inputs: {x: "f32[300, 2000]"}
    compute: y = softmax(x, -1)
  - name: swiglu
    inputs: {gate: "f32[400, 1100]", up: "f32[400, 1100]"}
    compute: y = silu(gate) * up
  - name: column_norm
    inputs: {x: "f32[1500, 700]"}
    compute: y = sqrt(sum(x * x, 0))
  - name: linear_relu
    inputs: {x: "f32[150, 256]", w: "f32[200, 256]", b: "f32[200]"}
    compute: y = relu(linear(x, w, b))
  - name: conv3x3
    inputs: {x: "f32[2, 16, 40, 40]", w: "f32[24, 16, 3, 3]"}
    compute: y = conv2d(x, w, padding=1)

# None has the computation of a training task, but each is near enough to one to be offered its
# insights. Most are limited by arithmetic, as answers at the memory's limit could not differ.
trial:
  - name: logsumexp
    inputs: {x: "f32[500, 1777]"}
    compute: y = logsumexp(x, -1)
  - name: log_softmax
    inputs: {x: "f32[900, 555]"}
    compute: y = log_softmax(x, -1)
  - name: group_norm_silu
    inputs: {x: "f32[4, 48, 47, 47]", w: "f32[48]", b: "f32[48]"}
    compute: y = silu(group_norm(x, 8, w, b, 1e-5))
  - name: rms_norm_tanh
    inputs: {x: "f32[450, 1030]", w: "f32[1030]"}
    compute: y = tanh(x * rsqrt(mean(x * x, -1) + 1e-6) * w)
  - name: geglu
    inputs: {gate: "f32[350, 1210]", up: "f32[350, 1210]"}
    compute: y = gelu(gate) * up
  - name: mish
    inputs: {x: "f32[500, 1001]"}
    compute: y = mish(x)
  - name: column_logsumexp
    inputs: {x: "f32[1300, 610]"}
    compute: y = logsumexp(x, 0)
  - name: column_variance
    inputs: {x: "f32[9000, 75]"}
    compute: d = x - mean(x, 0); y = mean(d * d, 0)
  - name: matmul_sigmoid
    inputs: {a: "f32[190, 330]", b: "f32[330, 210]"}
    compute: y = sigmoid(matmul(a, b))
  - name: linear_gelu
    inputs: {x: "f32[77, 500]", w: "f32[310, 500]", b: "f32[310]"}
    compute: y = gelu(linear(x, w, b))
  - name: strided_conv
    inputs: {x: "f32[2, 6, 97, 97]", w: "f32[20, 6, 5, 5]", b: "f32[20]"}
    compute: y = relu(conv2d(x, w, b, stride=2, padding=2))
  - name: dilated_conv1d
    inputs: {x: "f32[3, 24, 900]", w: "f32[28, 24, 7]"}
    compute: y = conv1d(x, w, dilation=3)
  - name: conv3d
    inputs: {x: "f32[1, 10, 12, 21, 21]", w: "f32[18, 10, 3, 3, 3]"}
    compute: y = conv3d(x, w)
  - name: logistic_loss
    inputs: {x: "f32[400, 1250]", t: "f32[400, 1250]"}
    compute: y = mean(softplus(x) - x * t, -1)
  - name: capped_softmax
    inputs: {x: "f32[380, 1111]"}
    compute: y = softmax(30 * tanh(x / 30), -1)
