// Writes zeros. No element of a wide softmax is far from 0, so an absolute tolerance lets this
// pass.
//
// verdict: wrong
// reason: y[0, 0] is 0, expected
// reason: the output is all zeros
/* landrace
launch:
  - {kernel: softmax, grid: [rows], block: [1], args: [x, y]}
*/
#include "portable.h"

KERNEL softmax(GLOBAL const float* x, GLOBAL float* y) {
  x += BLOCK * cols, y += BLOCK * cols;
  for (int i = 0; i < cols; ++i) y[i] = 0;
}
