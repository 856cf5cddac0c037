// Writes zeros over the boundary values that its caller has set.
//
// verdict: wrong
// reason: v[0, 0] is 0, but the reference leaves it unwritten
// reason: 252 wrong elements
/* landrace
launch:
  - {kernel: laplacian, grid: [n], block: [n], args: [u, v]}
*/
#include "portable.h"

KERNEL laplacian(GLOBAL const double* u, GLOBAL double* v) {
  const int i = THREAD;
  v[i] = 0;
  if (BLOCK == 0 || BLOCK == n - 1 || IN_BLOCK == 0 || IN_BLOCK == n - 1) return;
  v[i] = (u[i - 1] + u[i + 1] + u[i - n] + u[i + n] - 4 * u[i]) * 0.1;
}
