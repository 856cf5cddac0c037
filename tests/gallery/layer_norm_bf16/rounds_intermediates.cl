// Rounds the squares, the scale and each product to bf16, as packed bf16 arithmetic does.
//
// verdict: correct
/* landrace
launch:
  - {kernel: layer_norm, grid: [rows], block: [1], args: [x, w, b, eps, y]}
*/
#include "portable.h"

KERNEL layer_norm(GLOBAL const Bf16* x, GLOBAL const Bf16* w, GLOBAL const Bf16* b, float eps,
                  GLOBAL Bf16* y) {
  x += BLOCK * cols, y += BLOCK * cols;
  float mean = 0, squares = 0;
  for (int i = 0; i < cols; ++i) mean += from_bf16(x[i]);
  mean /= cols;
  for (int i = 0; i < cols; ++i) {
    const float d = from_bf16(x[i]) - mean;
    squares += round_bf16(d * d);
  }
  const float scale = round_bf16(rsqrt(squares / cols + eps));
  for (int i = 0; i < cols; ++i) {
    const float normal = round_bf16(round_bf16(from_bf16(x[i]) - mean) * scale);
    y[i] = to_bf16(round_bf16(normal * from_bf16(w[i])) + from_bf16(b[i]));
  }
}
