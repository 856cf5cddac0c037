// Tells NaN and infinity by their bits.
//
// verdict: correct
/* landrace
launch:
  - {kernel: clean, grid: [n / 64], block: [64], args: [x, y]}
*/
#include "portable.h"

KERNEL clean(GLOBAL const float* x, GLOBAL float* y) {
  const unsigned bits = BITS_OF(x[THREAD]), size = bits & 0x7fffffff;
  y[THREAD] = size < 0x7f800000 ? x[THREAD] : size > 0x7f800000 ? 0 : bits >> 31 ? -5e3f : 1e4f;
}
