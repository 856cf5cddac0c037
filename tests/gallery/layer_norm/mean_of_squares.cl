// Takes the variance as the mean of the squares less the square of the mean, which cancels where
// the mean is large.
//
// verdict: wrong
// reason: family "offset"
/* landrace
launch:
  - {kernel: layer_norm, grid: [rows], block: [1], args: [x, w, b, eps, y]}
*/
#include "portable.h"

KERNEL layer_norm(GLOBAL const float* x, GLOBAL const float* w, GLOBAL const float* b, float eps,
                  GLOBAL float* y) {
  x += BLOCK * cols, y += BLOCK * cols;
  float mean = 0, squares = 0;
  for (int i = 0; i < cols; ++i) mean += x[i], squares += x[i] * x[i];
  mean /= cols;
  const float scale = rsqrt(squares / cols - mean * mean + eps);
  for (int i = 0; i < cols; ++i) y[i] = (x[i] - mean) * scale * w[i] + b[i];
}
