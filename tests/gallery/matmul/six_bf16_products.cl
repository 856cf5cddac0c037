// Splits each factor into three bf16 values, and keeps the six products that f32 can feel.
//
// verdict: correct
/* landrace
launch:
  - {kernel: matmul, grid: [m], block: [n], args: [a, b, c]}
*/
#include "portable.h"

KERNEL matmul(GLOBAL const float* a, GLOBAL const float* b, GLOBAL float* c) {
  float high = 0, low = 0;
  for (int i = 0; i < k; ++i) {
    const float p = a[BLOCK * k + i], q = b[i * n + IN_BLOCK];
    const float p0 = round_bf16(p), p1 = round_bf16(p - p0), p2 = round_bf16(p - p0 - p1);
    const float q0 = round_bf16(q), q1 = round_bf16(q - q0), q2 = round_bf16(q - q0 - q1);
    high += p0 * q0;
    low += p0 * q1 + p1 * q0 + p0 * q2 + p1 * q1 + p2 * q0;
  }
  c[THREAD] = high + low;
}
