// Uses the device's fast exponential, and a reciprocal in place of divisions.
//
// verdict: correct
/* landrace
launch:
  - {kernel: softmax, grid: [rows], block: [1], args: [x, y]}
*/
#include "portable.h"

KERNEL softmax(GLOBAL const float* x, GLOBAL float* y) {
  x += BLOCK * cols, y += BLOCK * cols;
  float top = -INFINITY, sum = 0;
  for (int i = 0; i < cols; ++i) top = fmax(top, x[i]);
  for (int i = 0; i < cols; ++i) sum += FAST_EXP(x[i] - top);
  const float scale = 1 / sum;
  for (int i = 0; i < cols; ++i) y[i] = FAST_EXP(x[i] - top) * scale;
}
