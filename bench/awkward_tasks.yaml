# Shapes and operator mixes that configs/tasks/ does not have, chosen to be hard on a schedule.
# Each entry is a task file; `outputs` is [y] unless given.
adam:
  inputs: {p: "f32[50000017]", m: "f32[50000017]", v: "f32[50000017]", g: "bf16[50000017]"}
  compute: m = 0.9 * m + 0.1 * g; v = 0.999 * abs(v) + 0.001 * g * g; p = p - 1e-3 * m / (sqrt(v) + 1e-8)
  outputs: []
  updates: [p, m, v]
argmin_middle_odd:
  inputs: {x: "f32[64, 1024, 4095]"}
  compute: y = argmin(x, 1)
batchnorm_odd_bf16:
  inputs: {x: "bf16[512, 1024, 17, 17]"}
  compute: d = x - mean(x, [0, 2, 3]); y = d * rsqrt(mean(d * d, [0, 2, 3]) + 1e-5)
bias_odd_bf16:
  inputs: {x: "bf16[32771, 5003]", b: "bf16[5003]"}
  compute: y = gelu(x + b)
channel_norm:
  inputs: {x: "f32[32, 64, 256, 256]"}
  compute: y = x * rsqrt(mean(x * x, 1) + 1e-5)
column_sum_odd_bf16:
  inputs: {x: "bf16[65536, 5003]"}
  compute: y = sum(x, 0)
cumsum_columns:
  inputs: {x: "f32[32768, 4096]"}
  compute: y = cumsum(x, 0)
cumsum_one_row:
  inputs: {x: "f32[134217728]"}
  compute: y = cumsum(x, 0)
cumsum_reversed:
  inputs: {x: "f32[8192, 16384]"}
  compute: y = flip(cumsum(flip(x, [1]), 1), [1])
depthwise_conv:
  inputs: {x: "f32[8, 64, 512, 512]", w: "f32[64, 1, 3, 3]"}
  compute: y = conv2d(x, w, groups=64)
embedding_norm:
  inputs: {table: "bf16[131072, 2048]", ids: "i64[65536]"}
  compute: y = layer_norm(table[ids], [2048])
frobenius_norm:
  inputs: {x: "f32[8192, 16384]"}
  compute: y = x / sqrt(sum(x * x, None))
global_pool:
  inputs: {x: "f16[2048, 2048, 7, 7]"}
  compute: y = mean(x, [2, 3])
kl_divergence:
  inputs: {a: "bf16[4096, 50257]", b: "bf16[4096, 50257]"}
  compute: p = log_softmax(a, -1); y = sum(exp(p) * (p - log_softmax(b, -1)), -1)
max_pool_3d:
  inputs: {x: "f32[4, 32, 128, 128, 128]"}
  compute: y = max_pool3d(x, 3, 2, 1)
max_pool_odd_bf16:
  inputs: {x: "bf16[256, 64, 111, 111]"}
  compute: y = max_pool2d(x, 3, 1, 1)
quantise_rows:
  inputs: {x: "bf16[32768, 4096]"}
  compute: scale = amax(abs(x), -1) / 127; y = round(x / scale)
  outputs: [y, scale]
relu_beyond_32_bits:
  inputs: {x: "bf16[4100, 1048576]"}
  compute: y = relu(x)
softmax_columns:
  inputs: {x: "f32[4096, 32768]"}
  compute: y = softmax(x, 0)
softmax_of_ten:
  inputs: {x: "f32[12000000, 10]"}
  compute: y = softmax(x, -1)
transpose_odd_bf16:
  inputs: {x: "bf16[16381, 12289]"}
  compute: y = x.T
variance_f64:
  inputs: {x: "f64[37, 3000017]"}
  compute: y = var(x, -1)
