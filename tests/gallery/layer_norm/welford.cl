// Updates the mean and the variance in one pass, by Welford's method.
//
// verdict: correct
/* landrace
launch:
  - {kernel: layer_norm, grid: [rows], block: [1], args: [x, w, b, eps, y]}
*/
#include "portable.h"

KERNEL layer_norm(GLOBAL const float* x, GLOBAL const float* w, GLOBAL const float* b, float eps,
                  GLOBAL float* y) {
  x += BLOCK * cols, y += BLOCK * cols;
  float mean = 0, squares = 0;
  for (int i = 0; i < cols; ++i) {
    const float step = x[i] - mean;
    mean += step / (i + 1);
    squares += step * (x[i] - mean);
  }
  const float scale = rsqrt(squares / cols + eps);
  for (int i = 0; i < cols; ++i) y[i] = (x[i] - mean) * scale * w[i] + b[i];
}
