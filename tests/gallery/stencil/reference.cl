// The task's truth.
/* landrace
launch:
  - {kernel: laplacian, grid: [n], block: [n], args: [u, v]}
*/
#include "portable.h"

KERNEL laplacian(GLOBAL const double* u, GLOBAL double* v) {
  const int i = THREAD;
  if (BLOCK == 0 || BLOCK == n - 1 || IN_BLOCK == 0 || IN_BLOCK == n - 1) return;
  v[i] = (u[i - 1] + u[i + 1] + u[i - n] + u[i + n] - 4 * u[i]) * 0.1;
}
