// Reads another thread's sum without waiting for it. A CPU runs a work-group's items one after
// another, so there the first finds what an earlier row left.
//
// verdict: wrong
// reason: wrong elements in 36012
// reason: family "signed"
/* landrace
launch:
  - {kernel: softmax, grid: [rows], block: [64], args: [x, y]}
*/
#include "portable.h"

KERNEL softmax(GLOBAL const float* x, GLOBAL float* y) {
  x += BLOCK * cols, y += BLOCK * cols;
  SHARED float tops[64], halves[64], sums[64];
  float top = -INFINITY, sum = 0;
  for (int i = IN_BLOCK; i < cols; i += 64) top = fmax(top, x[i]);
  tops[IN_BLOCK] = top;
  BARRIER();
  for (int k = 0; k < 64; ++k) top = fmax(top, tops[k]);
  for (int i = IN_BLOCK; i < cols; i += 64) sum += exp(x[i] - top);
  halves[IN_BLOCK] = sum / 2;
  sums[IN_BLOCK] = sum / 2 + halves[63 - IN_BLOCK];
  BARRIER();
  sum = 0;
  for (int k = 0; k < 64; ++k) sum += sums[k];
  for (int i = IN_BLOCK; i < cols; i += 64) y[i] = exp(x[i] - top) / sum;
}
