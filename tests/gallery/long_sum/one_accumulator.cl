// Adds two million terms into one f32, where the small ones are lost.
//
// verdict: wrong
// reason: a sum of 2097157 terms
// reason: sum each warp's or block's terms first
/* landrace
launch:
  - {kernel: sum, grid: [1], block: [1], args: [x, y]}
*/
#include "portable.h"

KERNEL sum(GLOBAL const float* x, GLOBAL float* y) {
  float sum = 0;
  for (int i = 0; i < n; ++i) sum += x[i] * x[i];
  y[0] = sum;
}
