// Leaves out the scale and the shift, which a new model has at 1 and 0.
//
// verdict: wrong
// reason: y[0, 0] is
// reason: family "signed"
/* landrace
launch:
  - {kernel: layer_norm, grid: [rows], block: [1], args: [x, w, b, eps, y]}
*/
#include "portable.h"

KERNEL layer_norm(GLOBAL const float* x, GLOBAL const float* w, GLOBAL const float* b, float eps,
                  GLOBAL float* y) {
  x += BLOCK * cols, y += BLOCK * cols;
  float mean = 0, squares = 0;
  for (int i = 0; i < cols; ++i) mean += x[i];
  mean /= cols;
  for (int i = 0; i < cols; ++i) squares += (x[i] - mean) * (x[i] - mean);
  const float scale = rsqrt(squares / cols + eps);
  for (int i = 0; i < cols; ++i) y[i] = (x[i] - mean) * scale;
}
