#pragma once

namespace sparse {

// The first of each kLanes neighbouring threads gets their sum. The whole warp must call it.
template <int kLanes, typename Real>
__device__ __forceinline__ Real lanes_sum(Real value) {
#pragma unroll
  for (int offset = kLanes / 2; offset > 0; offset /= 2) {
    value += __shfl_down_sync(0xffffffff, value, offset, kLanes);
  }
  return value;
}

}  // namespace sparse
