// Does not subtract the maximum, and so overflows on large scores.
//
// verdict: wrong
// reason: is nan, expected
// reason: family "offset"
/* landrace
launch:
  - {kernel: softmax, grid: [rows], block: [1], args: [x, y]}
*/
#include "portable.h"

KERNEL softmax(GLOBAL const float* x, GLOBAL float* y) {
  x += BLOCK * cols, y += BLOCK * cols;
  float sum = 0;
  for (int i = 0; i < cols; ++i) sum += exp(x[i]);
  for (int i = 0; i < cols; ++i) y[i] = exp(x[i]) / sum;
}
