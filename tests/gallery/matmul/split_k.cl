// Cuts the inner axis into 8 parts, which meet by atomics.
//
// verdict: correct
/* landrace
zero: [c]
launch:
  - {kernel: matmul, grid: [m * 8], block: [n], args: [a, b, c]}
*/
#include "portable.h"

KERNEL matmul(GLOBAL const float* a, GLOBAL const float* b, GLOBAL float* c) {
  const int row = BLOCK / 8, start = BLOCK % 8 * (k / 8);
  float sum = 0;
  for (int i = start; i < start + k / 8; ++i) sum = fma(a[row * k + i], b[i * n + IN_BLOCK], sum);
  add_atomically(c + row * n + IN_BLOCK, sum);
}
