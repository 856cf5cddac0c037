/* landrace
params:
  BLOCK: [128, 64, 256, 512, 1024]
  LANES: [32, 1, 2, 4, 8, 16]       # threads that share a row
  UNROLL: [1, 2, 4, 8]
require:
  - LANES * UNROLL <= 128           # few rows are longer
launch:
  - kernel: sparse::csr_vector<float, LANES>
    grid: [cdiv(rows * LANES, BLOCK)]
    block: [BLOCK]
    args: [i32(rows), row_start, columns, values, x, y]
*/
// The product of a CSR matrix and a vector, with a part of a warp for each row.
#include <cuda_runtime.h>

#include <cstdint>
#include <stdexcept>

#include "warp.cuh"

namespace sparse {

constexpr int BLOCK = 128;
constexpr int UNROLL = 1;

template <typename Real, int kLanes>
__global__ void __launch_bounds__(BLOCK)
    csr_vector(int rows, const std::int32_t* __restrict__ row_start,
               const std::int32_t* __restrict__ columns, const Real* __restrict__ values,
               const Real* __restrict__ x, Real* __restrict__ y) {
  const std::int64_t row = (std::int64_t{blockIdx.x} * BLOCK + threadIdx.x) / kLanes;
  const int lane = threadIdx.x % kLanes;
  Real sum = 0;
  if (row < rows) {
    const int end = row_start[row + 1];
#pragma unroll UNROLL
    for (int k = row_start[row] + lane; k < end; k += kLanes) sum += values[k] * x[columns[k]];
  }
  sum = lanes_sum<kLanes>(sum);
  if (row < rows && lane == 0) y[row] = sum;
}

template <typename Real>
void spmv(int rows, const std::int32_t* row_start, const std::int32_t* columns, const Real* values,
          const Real* x, Real* y, cudaStream_t stream) {
  const int blocks = (rows + BLOCK / 32 - 1) / (BLOCK / 32);
  csr_vector<Real, 32><<<blocks, BLOCK, 0, stream>>>(rows, row_start, columns, values, x, y);
  if (const cudaError_t error = cudaGetLastError(); error != cudaSuccess) {
    throw std::runtime_error(cudaGetErrorString(error));
  }
}

template void spmv(int, const std::int32_t*, const std::int32_t*, const float*, const float*,
                   float*, cudaStream_t);

}  // namespace sparse
