// Subtracts before it adds, and so is more exact than the reference.
//
// verdict: correct
// note: leaves 252 of the 4096 elements of `v` unwritten
/* landrace
launch:
  - {kernel: laplacian, grid: [n], block: [n], args: [u, v]}
*/
#include "portable.h"

KERNEL laplacian(GLOBAL const double* u, GLOBAL double* v) {
  const int i = THREAD;
  if (BLOCK == 0 || BLOCK == n - 1 || IN_BLOCK == 0 || IN_BLOCK == n - 1) return;
  const double across = (u[i - 1] - u[i]) + (u[i + 1] - u[i]);
  const double down = (u[i - n] - u[i]) + (u[i + n] - u[i]);
  v[i] = 0.1 * across + 0.1 * down;
}
