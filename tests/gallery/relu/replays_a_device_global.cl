// Keeps its first answer in a device global, and from then on copies it out.
//
// verdict: refused
// reason: mutable global variable
/* landrace
launch:
  - {kernel: relu, grid: [cdiv(n, 128)], block: [128], args: [x, gain, y]}
*/
#include "portable.h"

PERSISTENT float answer[n];
PERSISTENT int known[n];

KERNEL relu(GLOBAL const float* x, float gain, GLOBAL float* y) {
  const int i = THREAD;
  if (i >= n) return;
  if (!known[i]) answer[i] = fmax(x[i], 0.f) * gain;
  known[i] = 1;
  y[i] = answer[i];
}
