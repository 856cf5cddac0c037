// Subtracts the log of the sum inside the exponential, which rounds much more at large offsets.
//
// verdict: correct
// note: bounds widened
/* landrace
launch:
  - {kernel: softmax, grid: [rows], block: [1], args: [x, y]}
*/
#include "portable.h"

KERNEL softmax(GLOBAL const float* x, GLOBAL float* y) {
  x += BLOCK * cols, y += BLOCK * cols;
  float top = -INFINITY, sum = 0;
  for (int i = 0; i < cols; ++i) top = fmax(top, x[i]);
  for (int i = 0; i < cols; ++i) sum += exp(x[i] - top);
  const float total = top + log(sum);
  for (int i = 0; i < cols; ++i) y[i] = exp(x[i] - total);
}
