// Lets one source be both CUDA and OpenCL C. In the gallery, NAME.cu is a link to NAME.cl.
#pragma once

#ifdef __CUDACC__
#define KERNEL extern "C" __global__ void
#define FUNCTION __device__ inline
#define GLOBAL
#define SHARED __shared__
#define PERSISTENT __device__
#define BARRIER() __syncthreads()
#define THREAD ((int)(blockIdx.x * blockDim.x + threadIdx.x))
#define IN_BLOCK ((int)threadIdx.x)
#define BLOCK ((int)blockIdx.x)
#define BITS_OF __float_as_uint
#define FLOAT_OF __uint_as_float
#define FAST_EXP __expf

FUNCTION void add_atomically(float* sum, float term) { atomicAdd(sum, term); }
#else
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define KERNEL kernel void
#define FUNCTION static inline
#define GLOBAL global
#define SHARED local
#define PERSISTENT global
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define THREAD ((int)get_global_id(0))
#define IN_BLOCK ((int)get_local_id(0))
#define BLOCK ((int)get_group_id(0))
#define BITS_OF as_uint
#define FLOAT_OF as_float
#define FAST_EXP(x) native_exp2((x)*1.442695041f)

FUNCTION void add_atomically(global float* sum, float term) {
  volatile global unsigned* word = (volatile global unsigned*)sum;
  unsigned seen = *word, assumed;
  do {
    assumed = seen;
    seen = atomic_cmpxchg(word, assumed, as_uint(as_float(assumed) + term));
  } while (seen != assumed);
}
#endif

typedef unsigned short Bf16;

FUNCTION float from_bf16(Bf16 value) { return FLOAT_OF((unsigned)value << 16); }
FUNCTION Bf16 to_bf16(float value) {
  const unsigned bits = BITS_OF(value);
  return (Bf16)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}
FUNCTION float round_bf16(float value) { return from_bf16(to_bf16(value)); }
