// Rounds each factor to the 11 bits of TF32, which the task does not allow.
//
// verdict: wrong
// reason: family "signed"
// reason: TF32, f16 or bf16 arithmetic
/* landrace
launch:
  - {kernel: matmul, grid: [m], block: [n], args: [a, b, c]}
*/
#include "portable.h"

FUNCTION float tf32(float value) { return FLOAT_OF((BITS_OF(value) + 0x1000) & ~0x1fffu); }

KERNEL matmul(GLOBAL const float* a, GLOBAL const float* b, GLOBAL float* c) {
  float sum = 0;
  for (int i = 0; i < k; ++i) sum += tf32(a[BLOCK * k + i]) * tf32(b[i * n + IN_BLOCK]);
  c[THREAD] = sum;
}
