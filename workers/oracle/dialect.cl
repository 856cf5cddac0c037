// The evaluator's own kernels are written once, in what CUDA and OpenCL C have in common. Any grid
// covers any amount of work, and only product_block.cl uses barriers or local memory.

#ifdef __CUDACC__
typedef long long i64;
typedef unsigned long long u64;
typedef uint4 Bytes16;
#define FUNCTION __device__ __forceinline__
#define KERNEL extern "C" __global__ void __launch_bounds__(256, 4)
#define ROOMY_KERNEL extern "C" __global__ void __launch_bounds__(256, 2)  // Twice the registers.
#define GLOBAL
#define THREAD ((i64)blockIdx.x * blockDim.x + threadIdx.x)
#define THREADS ((i64)gridDim.x * blockDim.x)
#define atomic_add atomicAdd
#define as_double(bits) __longlong_as_double((i64)(bits))
#define as_ulong(real) ((u64)__double_as_longlong(real))
#define as_float __uint_as_float
#define as_uint __float_as_uint
// Never fused into an addition, so that a node has one value wherever it is read.
#define PRODUCT __dmul_rn
FUNCTION float vload_half(i64 i, const unsigned short* p) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(p[i]));
  return value;
}
FUNCTION void vstore_half(float value, i64 i, unsigned short* p) {
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  p[i] = bits;
}
#define HALF unsigned short
// Unrolling these loops would gain little, and double the time to compile.
#define ROLLED _Pragma("unroll 1")
#else
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL FP_CONTRACT OFF
typedef long i64;
typedef ulong u64;
typedef uint4 Bytes16;
#define FUNCTION static inline
#define KERNEL kernel void
#define ROOMY_KERNEL KERNEL
#define GLOBAL global
#define THREAD ((i64)get_global_id(0))
#define THREADS ((i64)get_global_size(0))
#define PRODUCT(a, b) ((a) * (b))
#define HALF half
#define ROLLED
#endif

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;

FUNCTION i64 lesser(i64 a, i64 b) { return a < b ? a : b; }
FUNCTION i64 divide_up(i64 a, i64 b) { return (a + b - 1) / b; }

// A CPU's thread takes one stretch of the work, and a GPU's threads take turns.
#if ON_CPU
#define FOR_EACH(i, n)                                                                          \
  for (i64 i = THREAD * divide_up(n, THREADS), i##_end = lesser(n, i + divide_up(n, THREADS)); \
       i < i##_end; ++i)
#else
#define FOR_EACH(i, n) ROLLED for (i64 i = THREAD; i < (n); i += THREADS)
#endif

#define REAL_INFINITY as_double((u64)0x7ff << 52)

// As in task/types.h.
enum { F64 = 1, F32, F16, BF16, I32, I64, BOOL };

// SplitMix64's finaliser.
FUNCTION u64 scramble(u64 x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9UL;
  x = (x ^ (x >> 27)) * 0x94d049bb133111ebUL;
  return x ^ (x >> 31);
}

// In (0, 1).
FUNCTION double unit(u64 bits) { return as_double((bits >> 12) | 1 | ((u64)0x3ff << 52)) - 1.0; }

// The least magnitude that rounds to infinity.
FUNCTION double overflow_limit(int dtype) {
  return dtype == F32 ? 0x1.ffffffp127 : dtype == F16 ? 65520.0
       : dtype == BF16 ? 0x1.ffp127 : REAL_INFINITY;
}

// Adding a number whose last place is the wanted one makes the hardware do the rounding.
FUNCTION double round_to_bits(double value, int fraction_bits, int least_exponent) {
  const i64 exponent = (i64)((as_ulong(value) >> 52) & 0x7ff);
  if (exponent > 1023 + 200) return value;
  const i64 place = exponent > 1023 + least_exponent ? exponent : 1023 + least_exponent;
  const double shifter = as_double((u64)(place + 52 - fraction_bits) << 52);
  return copysign((fabs(value) + shifter) - shifter, value);
}

FUNCTION double round_to(int dtype, double value) {
  if (dtype == F64) return value;
  if (dtype == F32) return (double)(float)value;
  if (fabs(value) >= overflow_limit(dtype)) return copysign(REAL_INFINITY, value);
  return dtype == F16 ? round_to_bits(value, 10, -14) : round_to_bits(value, 7, -126);
}

FUNCTION double load_real(int dtype, GLOBAL const u8* p, i64 i) {
  if (dtype == F64) return ((GLOBAL const double*)p)[i];
  if (dtype == F32) return ((GLOBAL const float*)p)[i];
  if (dtype == F16) return vload_half(i, (GLOBAL const HALF*)p);
  return as_float((u32)((GLOBAL const u16*)p)[i] << 16);
}

FUNCTION i64 load_integer(int dtype, GLOBAL const u8* p, i64 i) {
  if (dtype == I64) return ((GLOBAL const i64*)p)[i];
  return dtype == I32 ? (i64)((GLOBAL const int*)p)[i] : (i64)p[i];
}

// Whether every byte of an element is `byte`.
FUNCTION bool is_filled(int dtype, GLOBAL const u8* p, i64 i, u64 byte) {
  const u64 word = byte * 0x0101010101010101UL;
  if (dtype == F64 || dtype == I64) return ((GLOBAL const u64*)p)[i] == word;
  if (dtype == F32 || dtype == I32) return ((GLOBAL const u32*)p)[i] == (u32)word;
  return dtype == BOOL ? p[i] == (u8)word : ((GLOBAL const u16*)p)[i] == (u16)word;
}

FUNCTION i64 wrap(int dtype, u64 bits) { return dtype == I32 ? (i64)(int)(u32)bits : (i64)bits; }

// How arithmetic departs from the oracle's, whose fields are all 0. See PlainVariant.
typedef struct {
  i64 narrow;
  u64 jitter;
  double push;
  i64 halved, half_type, rough;
  u64 shake;
} Arithmetic;

FUNCTION double narrowed(Arithmetic how, int dtype, double value) {
  return how.narrow && dtype == F32 ? (double)(float)value : value;
}

FUNCTION double halved(Arithmetic how, int node, double value) {
  return how.half_type != 0 && how.halved == node ? round_to((int)how.half_type, value) : value;
}

// A library's tanh or erf may stop a few last places short of 1.
FUNCTION double roughened(Arithmetic how, int dtype, double value) {
  return how.rough ? value * (1 - (dtype == F32 ? 0x1p-23 : 0x1p-52)) : value;
}

// About twice what a sum of equal terms loses when its factors are rounded to TF32.
FUNCTION double shaken(Arithmetic how, double terms, double value) {
  if (how.shake == 0) return value;
  const double noise = 2 * unit(scramble(as_ulong(value) + how.shake)) - 1;
  return narrowed(how, F32, value * (1 + noise * 0x1p-10 / sqrt(terms)));
}

// The jitter is a function of the operands, so that a node still has one value.
FUNCTION double add(Arithmetic how, int dtype, double a, double b) {
  double sum = a + b;
  if (how.jitter != 0 && sum != 0 && a != 0 && b != 0 && isfinite(sum)) {
    const double noise = 2 * unit(scramble(as_ulong(a) + 3 * as_ulong(b) + how.jitter)) - 1;
    sum += noise * fmax(fabs(a), fabs(b)) * (dtype == F32 ? 0x1p-24 : 0x1p-52);
  }
  return narrowed(how, dtype, sum);
}

FUNCTION double least_real(double a, double b) { return isnan(a) || a < b ? a : b; }
FUNCTION double most_real(double a, double b) { return isnan(a) || a > b ? a : b; }

// A norm grows as a sum of squares, except for f64, whose squares may leave the range of a double.
FUNCTION double norm_term(int dtype, double value) {
  return dtype == F64 ? fabs(value) : value * value;
}
FUNCTION double norm_sum(int dtype, double a, double b) {
  return dtype == F64 ? hypot(a, b) : a + b;
}

// As in task/graph.h, and then the root mean square of terms from norm_term.
enum { SUM, MULTIPLY, LEAST, MOST, ARG_LEAST, ARG_MOST, RMS };

// A cell holds the bits of a double, or an integer.
FUNCTION u64 combine(Arithmetic how, int combiner, int dtype, u64 x, u64 y) {
  if (dtype >= I32) {
    if (combiner <= MULTIPLY) return (u64)wrap(dtype, combiner == SUM ? x + y : x * y);
    return ((i64)x < (i64)y) == (combiner == LEAST) ? x : y;
  }
  const double a = as_double(x), b = as_double(y);
  if (combiner == SUM) return as_ulong(add(how, dtype, a, b));
  if (combiner == MULTIPLY) return as_ulong(narrowed(how, dtype, a * b));
  if (combiner == RMS) return as_ulong(norm_sum(dtype, a, b));
  return as_ulong(combiner == LEAST ? least_real(a, b) : most_real(a, b));
}

// Part of a reduction. `at` is negative while it is empty, and is an arg-reduction's position.
typedef struct {
  u64 cell;
  i64 at;
} Partial;

FUNCTION Partial partial(u64 cell, i64 at) {
  Partial made = {cell, at};
  return made;
}

FUNCTION bool beats(int combiner, int dtype, u64 x, u64 y) {
  if (dtype >= I32) return combiner == ARG_LEAST ? (i64)x < (i64)y : (i64)x > (i64)y;
  const double a = as_double(x), b = as_double(y);
  return !isnan(b) && (isnan(a) || (combiner == ARG_LEAST ? a < b : a > b));
}

FUNCTION Partial join(Arithmetic how, int combiner, int dtype, Partial a, Partial b) {
  if (a.at < 0) return b;
  if (b.at < 0) return a;
  if (combiner != ARG_LEAST && combiner != ARG_MOST) {
    return partial(combine(how, combiner, dtype, a.cell, b.cell), 0);
  }
  if (beats(combiner, dtype, b.cell, a.cell)) return b;
  if (a.at < b.at || beats(combiner, dtype, a.cell, b.cell)) return a;
  return b;
}

FUNCTION u64 finish(int combiner, int dtype, Partial whole, i64 length) {
  if (combiner == ARG_LEAST || combiner == ARG_MOST) return (u64)whole.at;
  if (combiner != RMS) return whole.cell;
  const double norm = dtype == F64 ? as_double(whole.cell) : sqrt(as_double(whole.cell));
  return as_ulong(norm / sqrt((double)length));
}

// As in workers/oracle/tolerance.h.
typedef struct {
  double error_norm, expected_norm, worst, coarse;
  i64 worst_at, wrong, first_wrong, finite, exempt, last_wrong, poisoned;
  double drift, fingerprint;
} Errors;

FUNCTION Errors no_errors() {
  Errors none = {0, 0, 0, 0, 0, 0, (i64)1 << 62, 0, 0, 0, 0, 0, 0};
  return none;
}

// The bits of an output element's mark, as in workers/oracle/oracle.h.
enum { ON_A_STEP = 1, UNWRITTEN = 2 };
