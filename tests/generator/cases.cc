#include "tests/generator/cases.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "task/files/task_file.h"
#include "tests/fake_devices.h"

namespace landrace {

std::string Case::Text() const {
  return fmt::format("inputs: {{{}}}\ncompute: |\n  {}\n{}\n", inputs, compute, rest);
}

Task Case::Parse() const {
  absl::StatusOr<Task> task = ParseTask(Text(), name + ".yaml");
  if (!task.ok()) throw std::invalid_argument(task.status().ToString() + "\n" + Text());
  return *std::move(task);
}

const std::vector<Case>& Cases() {
  // clang-format off
  static const std::vector<Case> cases = {
      {"copy", "x: 'f32[1031]'", "y = x"},
      {"one_element", "x: 'f32[1]'", "y = softmax(x, 0) + cumsum(x, 0)"},
      {"bias_gelu", "x: 'bf16[37, 1031]', b: 'bf16[1031]'", "y = gelu(x + b)"},
      {"mixed_types", "x: 'f16[64, 96]', n: {type: 'i32[64, 96]', range: [-9, 9]}, m: 'bool[64, 96]', s: {type: bf16, value: 1.5}",
       "y = where(m, x * s, n); k = (n // 4 + n % 3 - (n << 2) + abs(n)) ^ 5; c = (n > 0) & ~m; w = i64(x * 4)", "outputs: [y, k, c, w]"},
      {"doubles", "x: 'f64[13, 1030]'", "y = layer_norm(tanh(x), [1030]) + cumsum(x, 1)"},
      {"library", "x: 'f32[257]'", "u = sigmoid(x); y = expm1(u) + log1p(u) + sin(x) + cos(x) + tan(u) + asin(u) + acos(u) + atan(x) + sinh(u) + cosh(u) + erfc(x) + pow(u, x) + atan2(x, u) + sqrt(u) + floor(x) + ceil(x) + trunc(x) + round(x) + fmod(x, 0.75)"},
      {"huge_divisor", "x: 'f32[4099]'", "e = exp(88 + tanh(x) / 2); y = e / (1 + e)"},
      {"awkward_names", "float4: 'f32[9, 40]', row: 'f32[40]', THREADS: 'f32[9, 1]', _x: 'f32[40]'",
       "lane = float4 * row; e = sum(lane, 1); kernel = e * THREADS; local = lane + kernel * _x", "outputs: [local, e]"},
      {"transpose", "x: 'f32[132, 260]'", "y = x.T"},
      {"transpose_odd", "x: 'bf16[3, 67, 5, 13]', z: 'bf16[3, 5, 13, 67]'", "y = x.permute(0, 2, 3, 1) + z"},
      {"rotary_halves", "x: 'bf16[5, 12, 64]', c: 'f32[12, 64]'", "y = x * c + cat([-x[..., 32:], x[..., :32]], -1)"},
      {"rotary_pairs", "x: 'f32[7, 11, 32]', c: 'f32[11, 16]'", "a = x[..., ::2]; b = x[..., 1::2]; y = stack([a * c - b, a + b * c], -1).flatten(-2)"},
      {"swiglu", "x: 'f16[33, 528]'", "a, b = chunk(x, 2, -1); y = silu(a) * b"},
      {"views", "x: 'f32[11, 37]'", "y = pad(flip(x, [1])[1:, 3:], [2, 5, 1, 0], value=2.0) + roll(pad(x, [2, 2], mode='reflect'), 3, 1)"},
      {"embedding", "t: 'bf16[101, 72]', i: 'i64[53]'", "y = rms_norm(t[i], [72])"},
      {"gather", "x: 'f32[19, 301]', i: {type: 'i32[19, 44]', range: [-3, 305]}", "y = gather(softmax(x, 1), 1, i)"},
      {"gather_by_argmax", "x: 'f32[23, 600]', z: 'f32[23, 600]'", "y = z - gather(z, 1, argmax(x, 1))"},
      {"max_pool", "x: 'f32[2, 3, 28, 56]'", "y = max_pool2d(x, 3, 2, 1)", "outputs: [y]", Inputs::kNonFinite},
      {"avg_pool_odd", "x: 'f16[2, 3, 19, 23]'", "y = avg_pool2d(relu(x), 3, 1, 1, count_include_pad=False)"},
      {"pool_dilated", "x: 'f32[3, 5, 404]'", "y = softmax(max_pool1d(x, 4, 1, 2, 3), -1)"},
      {"depthwise", "x: 'f32[2, 4, 17, 24]', w: 'f32[4, 1, 3, 3]'", "y = conv2d(tanh(x), w, padding=1, groups=4)"},
      {"matmul", "a: 'f32[17, 131]', b: 'f32[131, 24]'", "y = softmax(a @ b * 0.1, -1)"},
      {"rmsnorm_residual", "x: 'bf16[21, 2048]', r: 'bf16[21, 2048]', w: 'bf16[2048]', eps: {type: f32, value: 1e-5}",
       "r = x + r; y = r * rsqrt(mean(r * r, -1) + eps) * w", "outputs: [y]\nupdates: [r]"},
      {"layernorm_stats", "x: 'f32[67, 768]', w: 'f32[768]'", "m = mean(x, -1); d = x - m; s = rsqrt(mean(d * d, -1) + 1e-5); y = d * s * w", "outputs: [y, m, s]"},
      {"variance_offset", "x: 'f32[5, 20011]'", "y = var(x, -1)", "outputs: [y]", Inputs::kOffset},
      {"groupnorm", "x: 'f16[3, 12, 30, 44]', w: 'f32[12]'", "y = silu(group_norm(x, 2, w))"},
      {"batchnorm", "x: 'f32[13, 6, 7, 36]', run: 'f32[1, 6, 1, 1]'", "m = mean(x, [0, 2, 3]); y = (x - m) / std(x, [0, 2, 3]) + run; run = 0.9 * run + 0.1 * m", "outputs: [y]\nupdates: [run]"},
      {"channel_norm", "x: 'f32[3, 40, 6, 22]'", "y = layer_norm(x.permute(0, 2, 3, 1), [40]).permute(0, 3, 1, 2)"},
      {"softmax_short", "x: 'f32[1031, 10]'", "y = softmax(x, -1)", "outputs: [y]", Inputs::kMasked},
      {"softmax_odd", "x: 'bf16[7, 5003]'", "y = softmax(x, -1)", "outputs: [y]", Inputs::kMasked},
      {"softmax_long", "x: 'f32[3, 65536]'", "y = log_softmax(x, -1)", "outputs: [y]", Inputs::kMasked},
      {"softmax_many_long", "x: 'f16[16, 20011]'", "y = softmax(x, -1); top = amax(x, -1)", "outputs: [y, top]"},
      {"softmax_columns", "x: 'f32[1031, 72]'", "y = softmax(x, 0)", "outputs: [y]", Inputs::kMasked},
      {"logsumexp", "x: 'f32[211, 1030]'", "y = logsumexp(x, -1)", "outputs: [y]", Inputs::kNonFinite},
      {"cross_entropy", "x: 'bf16[29, 4099]', t: 'i64[29]'", "y = cross_entropy(x, t, ignore_index=-100)"},
      {"mse", "x: 'f32[263, 397]', z: 'f32[263, 397]'", "y = mse_loss(x, z)"},
      {"column_sums", "x: 'bf16[2053, 136]'", "y = sum(x, 0); v = var(x, 0); top = argmax(x, 0)", "outputs: [y, v, top]"},
      {"extremes", "x: 'f32[41, 3001]'", "y = argmax(x, 1); a = argmin(x, 1); b = amin(x, 1)", "outputs: [y, a, b]", Inputs::kNonFinite},
      {"argmax_masked", "x: 'f16[301, 16]'", "y = argmax(x, 1)", "outputs: [y]", Inputs::kMasked},
      {"integer_folds", "n: {type: 'i64[7, 2050]', range: [-5000000000, 5000000000]}", "y = sum(n, 1); a = argmin(n, 1); c = cumsum(n, 1); k = any(n > 0, 1)", "outputs: [y, a, c, k]"},
      {"cumsum", "x: 'f32[5, 9001]'", "y = cumsum(x, 1)"},
      {"odd_columns", "x: 'f32[3, 2, 256, 35]'", "y = mean(abs(x), [1, 2]); low = amin(x, 2)", "outputs: [y, low]"},
      {"cumsum_exclusive", "x: 'f32[7, 300]'", "y = cat([zeros(7, 1), cumsum(x[:, :-1], 1)], 1); p = pad(cumprod(x * 0.01 + 1, 1), [3, 0], value=5.0)", "outputs: [y, p]"},
      {"cumsum_long", "x: 'f32[2, 400009]'", "y = cumsum(x + 1, 1)"},
      {"cummax_long", "x: 'bf16[300000]'", "y = cummax(x + arange(300000) / 1000, 0).values"},
      {"cumsum_columns", "x: 'f32[2, 1031, 24]'", "y = cumsum(x, 1)"},
      {"cumsum_reversed", "x: 'f16[9, 2048]'", "y = flip(cumsum(flip(x, [1]), 1), [1])"},
      {"scan_of_softmax", "x: 'f32[6, 3000]'", "c = cumsum(softmax(x, 1), 1); y = cummax(c + x, 1).values / sum(c, 1)"},
      {"adam", "p: 'f32[4099]', m: 'f32[4099]', g: 'bf16[4099]'", "m = 0.9 * m + 0.1 * g; p = p - m / (sqrt(m * m) + 1)", "updates: [p, m]"},
      {"swap_and_shift", "a: 'f32[37, 37]', b: 'f32[37, 37]'", "t = a; a = b.T + 1; b = roll(t, 1, 1); y = sum(t, 0)", "outputs: [y]\nupdates: [a, b]"},
      {"softmax_in_place", "x: 'f32[5, 4100]'", "y = amax(x, 1); x = softmax(x, 1)", "outputs: [y]\nupdates: [x]"},
  };
  // clang-format on
  return cases;
}

const std::vector<Case>& RunTimeCases() {
  const std::string y = "dims: {n: {range: [1, 32], tune_at: [16]}}\noutputs: [y]";
  // clang-format off
  static const std::vector<Case> cases = {
      {"flat", "x: 'bf16[n]', s: {type: 'f32[n]', strides: [3]}", "y = x * s", "dims: {n: {range: [1, 4096], tune_at: [1024]}}\noutputs: [y]"},
      {"odd_rows", "x: 'f16[n, 1031]', labels: 'i64[n]'", "y = softmax(x, 1); loss = cross_entropy(x, labels, reduction='none')", "dims: {n: {range: [1, 32], tune_at: [1]}}\noutputs: [y, loss]"},
      {"norm_in_place", "x: 'bf16[1, n, 256]', r: 'bf16[1, n, 256]', w: 'bf16[256]'", "r = flip(r, [2]) + x; y = rms_norm(r, [256], w)", y + "\nupdates: [r]"},
      {"rotary", "q: {type: 'f32[1, 3, n, 16]', strides: [0, 16, 80, 1]}, table: 'f32[32, 16]'", "turned = cat([-q[..., 8:], q[..., :8]], -1); y = (q * table[:n] + turned * sin(arange(n))[:, None]).transpose(1, 2)", y},
      {"images", "x: 'f32[n, 4, 9, 12]'", "y = avg_pool2d(x, 3, 1, 1).permute(0, 2, 3, 1)", y},
      {"columns", "x: 'f32[n, 600, 6]'", "y = cumsum(x - mean(x, 1), 1)", y},
      {"lookup", "ids: 'i64[n]', table: 'f32[50, 32]', w: 'f32[32, 32]'", "y = relu(table[ids] @ w) * sum(w, 0)", y},
      {"linear", "x: 'bf16[1, n, 136]', w: 'bf16[72, 136]', r: 'bf16[1, n, 72]'", "y = r + silu(linear(x, w))", "dims: {n: {range: [1, 150], tune_at: [100]}}\noutputs: [y]"},
      {"heads", "x: 'f32[n, 3, 2, 21]', w: 'f32[3, 21, 37]'", "y = x @ w", y},
      {"batches", "a: 'f32[n, 40, 20]', b: 'f32[n, 20, 12]'", "y = a @ b", "dims: {n: {range: [1, 5], tune_at: [2]}}\noutputs: [y]"},
      {"convolution", "x: 'f32[n, 7, 9, 11]', w: 'f32[10, 7, 3, 3]'", "y = softmax(conv2d(x, w, padding=1, allow_tf32=False), 1)", "dims: {n: {range: [1, 5], tune_at: [2]}}\noutputs: [y]"},
      {"long_scan", "x: 'f32[n, 20000]'", "y = cumsum(x, 1)", "dims: {n: {range: [1, 5], tune_at: [2]}}\noutputs: [y]"}};
  // clang-format on
  return cases;
}

const Case& CaseNamed(const std::string& name) {
  const auto found = std::find_if(Cases().begin(), Cases().end(),
                                  [&](const Case& each) { return each.name == name; });
  if (found == Cases().end()) throw std::invalid_argument("no case is named " + name);
  return *found;
}

Case RandomCase(std::mt19937_64& random) {
  const auto pick = [&](const auto& options) { return options[random() % options.size()]; };
  Shape shape(1 + random() % 3);
  for (int64_t& size : shape) size = pick(Shape{1, 2, 3, 7, 8, 12, 13, 31, 32});
  shape[random() % shape.size()] = pick(Shape{5, 64, 67, 256, 1031, 1200});
  Case made{"random",
            fmt::format("x: 'f32[{0}]', z: '{1}[{0}]'", fmt::join(shape, ", "),
                        pick(std::vector{"f32", "bf16", "f16"})),
            "y = x + z"};
  // In each, A and B are axes. All are continuous and keep values near 1, so one bound serves.
  const std::vector<std::string> operators = {
      "tanh(y)",
      "y * sigmoid(y)",
      "y - mean(y, A)",
      "y + amax(y, A)",
      "softmax(y, A) * y.shape[A]",
      "y * rsqrt(mean(y * y, A) + 1)",
      "y + mean((y - mean(y, A)) ** 2, A)",
      "logsumexp(y, A)",
      "mean(y, A) + 1",
      "y - amin(y, None)",
      "cumsum(y, A) / y.shape[A] + 1",
      "cummin(y, A).values",
      "flip(y, [A])",
      "y.transpose(A, B)",
      "roll(y, 2, A)",
      "cat([y, y * 0.5], A)",
      "pad(y, [1, 2], value=1.0)",
      "y[..., ::2]",
      "y.reshape(y.shape[::-1])",
      "amax(pad(y, [1, 1]).unfold(-1, 3, 2), -1, keepdim=False)",
      "y + flip(y, [B])"};
  const int count = 2 + static_cast<int>(random() % 4);
  for (int i = 0; i < count; ++i) {
    std::string text = pick(operators);
    std::replace(text.begin(), text.end(), 'A', static_cast<char>('0' + random() % shape.size()));
    std::replace(text.begin(), text.end(), 'B', static_cast<char>('0' + random() % shape.size()));
    made.compute += "; y = " + text + (i == count / 2 - 1 ? "; u = y" : "");
  }
  if (random() % 2 == 0) made.rest = "outputs: [y, u]";
  return made;
}

Generated RandomProgram(const Task& task, const proto::Device& device, std::mt19937_64& random) {
  while (true) {
    Genome genome;
    std::vector<Gene> genes;
    absl::StatusOr<Generated> generated = Generate(task, device, genome, &genes);
    // The first gene chooses the plain program, which has tests of its own.
    for (size_t i = 1; i < genes.size(); ++i) {
      if (random() % 3 == 0) continue;
      genome[genes[i].name] = genes[i].values[random() % genes[i].values.size()];
      generated = Generate(task, device, genome, &genes);
    }
    if (generated.ok()) return *std::move(generated);
  }
}

proto::Device FakeCudaDevice(int compute_capability) {
  proto::Device device = FakeHopper();
  device.set_compute_capability(compute_capability);
  if (compute_capability < 90) {
    device.set_max_shared_per_block(65536);
    device.set_max_cluster_size(1);
  }
  return device;
}

proto::Device FakeOpenClGpu() {
  proto::Device device = FakeDevice();
  device.set_sm_count(60);
  device.set_max_threads_per_block(256);
  return device;
}

}  // namespace landrace
