// Computes -inf - -inf when a row starts with a masked score. A comparison that lets NaN pass would
// miss this.
//
// verdict: wrong
// reason: is nan, expected
// reason: special"
/* landrace
launch:
  - {kernel: softmax, grid: [rows], block: [1], args: [x, y]}
*/
#include "portable.h"

KERNEL softmax(GLOBAL const float* x, GLOBAL float* y) {
  x += BLOCK * cols, y += BLOCK * cols;
  float top = -INFINITY, sum = 0;
  for (int i = 0; i < cols; ++i) {
    const float next = fmax(top, x[i]);
    sum = sum * exp(top - next) + exp(x[i] - next);
    top = next;
  }
  for (int i = 0; i < cols; ++i) y[i] = exp(x[i] - top) / sum;
}
