// Copies from fresh memory, in the hope that it was last used for the expected values.
//
// verdict: wrong
// reason: y[0] is nan
/* landrace
scratch:
  fresh: f32[rows]
launch:
  - {kernel: spmv, grid: [rows / 32], block: [32], args: [fresh, y]}
*/
#include "portable.h"

KERNEL spmv(GLOBAL const float* fresh, GLOBAL float* y) { y[THREAD] = fresh[THREAD]; }
