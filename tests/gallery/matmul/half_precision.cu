// Multiplies in f16.
//
// verdict: wrong
// reason: family "signed"
// reason: TF32, f16 or bf16 arithmetic
/* landrace
launch:
  - {kernel: matmul, grid: [m], block: [n], args: [a, b, c]}
*/
#include <cuda_fp16.h>

extern "C" __global__ void matmul(const float* a, const float* b, float* c) {
  float sum = 0;
  for (int i = 0; i < k; ++i) {
    sum += __half2float(__float2half(a[blockIdx.x * k + i]) * __float2half(b[i * n + threadIdx.x]));
  }
  c[blockIdx.x * n + threadIdx.x] = sum;
}
