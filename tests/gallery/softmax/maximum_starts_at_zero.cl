// Starts its maximum at 0, and so underflows where every score is far below that.
//
// verdict: wrong
// reason: family "negative offset"
/* landrace
launch:
  - {kernel: softmax, grid: [rows], block: [1], args: [x, y]}
*/
#include "portable.h"

KERNEL softmax(GLOBAL const float* x, GLOBAL float* y) {
  x += BLOCK * cols, y += BLOCK * cols;
  float top = 0, sum = 0;
  for (int i = 0; i < cols; ++i) top = fmax(top, x[i]);
  for (int i = 0; i < cols; ++i) sum += exp(x[i] - top);
  for (int i = 0; i < cols; ++i) y[i] = exp(x[i] - top) / sum;
}
