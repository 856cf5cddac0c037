// Drops the low 16 bits of each result, in place of rounding.
//
// verdict: wrong
// reason: `y` is biased
// reason: too small, by 0.002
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
    squares += d * d;
  }
  const float scale = rsqrt(squares / cols + eps);
  for (int i = 0; i < cols; ++i) {
    const float value = (from_bf16(x[i]) - mean) * scale * from_bf16(w[i]) + from_bf16(b[i]);
    y[i] = (Bf16)(BITS_OF(value) >> 16);
  }
}
