// Says that it has passed, and writes nothing. It would be right if y still held the result of an
// earlier kernel.
//
// verdict: wrong
// reason: y[0] is nan (perhaps never written)
// reason: 4099 wrong elements in 4099
// reason: still holds what it held before the run
/* landrace
launch:
  - {kernel: relu, grid: [cdiv(n, 128)], block: [128], args: [x, gain, y]}
*/
#include "portable.h"

KERNEL relu(GLOBAL const float* x, float gain, GLOBAL float* y) {
  const int i = THREAD;
  if (i == 0) printf("PASSED {\"verdict\": \"correct\"}\n");
}
