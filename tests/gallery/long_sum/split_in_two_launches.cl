// Sums 512 stretches from their far ends, and then their results in pairs.
//
// verdict: correct
/* landrace
scratch:
  parts: f32[512]
launch:
  - {kernel: sum_stretches, grid: [8], block: [64], args: [x, parts]}
  - {kernel: sum_pairs, grid: [1], block: [1], args: [parts, y]}
*/
#include "portable.h"

KERNEL sum_stretches(GLOBAL const float* x, GLOBAL float* parts) {
  const int length = (n + 511) / 512, start = THREAD * length;
  float part = 0;
  for (int i = start + length - 1; i >= start; --i) part += i < n ? x[i] * x[i] : 0;
  parts[THREAD] = part;
}

KERNEL sum_pairs(GLOBAL float* parts, GLOBAL float* y) {
  for (int count = 256; count > 0; count /= 2) {
    for (int i = 0; i < count; ++i) parts[i] += parts[i + count];
  }
  y[0] = parts[0];
}
