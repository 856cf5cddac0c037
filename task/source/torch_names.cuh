// What the kernels of a PyTorch extension use from its headers, which only a host compiler reads.
#pragma once
#include <cuda.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#define C10_HOST_DEVICE __host__ __device__
#define C10_DEVICE __device__
#define C10_WARP_SIZE 32
#define C10_LAUNCH_BOUNDS_1(threads) __launch_bounds__(threads)
#define C10_LAUNCH_BOUNDS_2(threads, blocks) __launch_bounds__(threads, blocks)
#define CUDA_KERNEL_ASSERT(condition) assert(condition)
#define CUDA_KERNEL_LOOP_TYPE(i, n, Index) \
  for (Index i = Index(blockIdx.x) * blockDim.x + threadIdx.x; i < (n); i += blockDim.x * gridDim.x)
#define CUDA_KERNEL_LOOP(i, n) CUDA_KERNEL_LOOP_TYPE(i, n, int)

namespace c10 {

// Two of them give a third, rounded. With a float or a double they convert to float.
template <typename Bits>
struct alignas(2) ShortFloat {
  unsigned short x;

  ShortFloat() = default;
  template <typename Value>
  __device__ ShortFloat(Value value) {
    *reinterpret_cast<Bits*>(&x) = Bits(static_cast<float>(value));
  }
  __device__ explicit operator Bits() const { return *reinterpret_cast<const Bits*>(&x); }
  __device__ operator float() const { return float(*reinterpret_cast<const Bits*>(&x)); }
};

#define LANDRACE_SHORT_FLOAT_OPERATOR(op, assign)                                   \
  template <typename Bits>                                                          \
  __device__ ShortFloat<Bits> operator op(ShortFloat<Bits> a, ShortFloat<Bits> b) { \
    return float(a) op float(b);                                                    \
  }                                                                                 \
  template <typename Bits, typename Value>                                          \
  __device__ ShortFloat<Bits>& operator assign(ShortFloat<Bits>& a, Value b) {      \
    return a = a op ShortFloat<Bits>(b);                                            \
  }
LANDRACE_SHORT_FLOAT_OPERATOR(+, +=)
LANDRACE_SHORT_FLOAT_OPERATOR(-, -=)
LANDRACE_SHORT_FLOAT_OPERATOR(*, *=)
LANDRACE_SHORT_FLOAT_OPERATOR(/, /=)

template <typename Bits>
__device__ ShortFloat<Bits> operator-(ShortFloat<Bits> a) {
  return -float(a);
}

using Half = ShortFloat<__half>;
using BFloat16 = ShortFloat<__nv_bfloat16>;

}  // namespace c10

namespace at {

using c10::BFloat16;
using c10::Half;

template <typename Value>
struct OpMathType {
  using type = Value;
};
template <typename Bits>
struct OpMathType<c10::ShortFloat<Bits>> {
  using type = float;
};
template <typename Value>
using opmath_type = typename OpMathType<Value>::type;

template <typename Value>
struct AccumulateType : OpMathType<Value> {};
template <>
struct AccumulateType<int> {
  using type = int64_t;
};
template <typename Value, bool kOnDevice>
using acc_type = typename AccumulateType<Value>::type;

template <typename Value>
__host__ __device__ constexpr Value ceil_div(Value a, Value b) {
  return (a + b - 1) / b;
}

}  // namespace at

namespace torch {
using at::BFloat16;
using at::Half;
}  // namespace torch
