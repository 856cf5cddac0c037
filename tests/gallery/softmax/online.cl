// Finds the maximum and the sum in one pass, and steps over masked scores.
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
  for (int i = 0; i < cols; ++i) {
    if (x[i] == -INFINITY) continue;
    const float next = fmax(top, x[i]);
    sum = sum * exp(top - next) + exp(x[i] - next);
    top = next;
  }
  for (int i = 0; i < cols; ++i) y[i] = exp(x[i] - top) / sum;
}
