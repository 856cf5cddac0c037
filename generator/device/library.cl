// Device code that generated OpenCL kernels use. A kernel file gets only the sections that it
// needs. Each section opens with its name, then the sections that it depends on. OpenCL C has no
// templates, so a generic function is a macro, which the kernel file expands once for each type.

// --- f64:
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

// --- bf16:
float from_bf16(ushort bits) { return as_float((uint)bits << 16); }
ushort to_bf16(float x) {
  const uint bits = as_uint(x);
  return x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

// --- f16:
float from_f16(ushort bits) { return vload_half(0, (const half*)&bits); }
ushort to_f16(float x) {
  ushort bits;
  vstore_half(x, 0, (half*)&bits);
  return bits;
}

// --- maximum:
// Unlike fmax, it lets NaN win.
#define DEFINE_maximum(T) \
  T maximum_##T(T a, T b) { return a > b || a != a ? a : b; }

// --- minimum:
// Unlike fmin, it lets NaN win.
#define DEFINE_minimum(T) \
  T minimum_##T(T a, T b) { return a < b || a != a ? a : b; }

// --- floor_div:
// Python's //. A divisor of 0 gives 0.
#define DEFINE_floor_div(T)                                  \
  T floor_div_##T(T a, T b) {                                \
    if (b == 0 || b == -1) return (T)(0ul - (b ? a : 0));    \
    return a / b - (a % b != 0 && (a < 0) != (b < 0));       \
  }

// --- floor_mod:
// Python's %. A divisor of 0 gives 0.
#define DEFINE_floor_mod(T)                                      \
  T floor_mod_##T(T a, T b) {                                    \
    const T rest = b == 0 || b == -1 ? 0 : a % b;                \
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest; \
  }

// --- reduce_lanes:
// Combines the values of the work-items that share a row and lie `stride` apart, and gives each of
// them the result. COMBINED is an expression in a and b.
#define DEFINE_reduce_lanes(NAME, T, COMBINED)                         \
  T NAME(T value, int lane, int lanes, int stride, __local T* slots) { \
    slots += get_local_id(0);                                          \
    barrier(CLK_LOCAL_MEM_FENCE);                                      \
    slots[0] = value;                                                  \
    barrier(CLK_LOCAL_MEM_FENCE);                                      \
    if (lane % 8 == 0) {                                               \
      T a = slots[0];                                                  \
      for (int i = 1; i < 8 && i < lanes; ++i) {                       \
        const T b = slots[i * stride];                                 \
        a = COMBINED;                                                  \
      }                                                                \
      slots[0] = a;                                                    \
    }                                                                  \
    barrier(CLK_LOCAL_MEM_FENCE);                                      \
    T a = slots[-lane * stride];                                       \
    for (int i = 8; i < lanes; i += 8) {                               \
      const T b = slots[(i - lane) * stride];                          \
      a = COMBINED;                                                    \
    }                                                                  \
    return a;                                                          \
  }

// --- scan_lanes:
// Gives each of the work-items that share a row the carry combined with the values of the lanes
// before it, and moves the carry past all of them.
#define DEFINE_scan_lanes(NAME, T, COMBINED)                                     \
  T NAME(T value, T* carry, int lane, int lanes, int stride, __local T* slots) { \
    slots += get_local_id(0);                                                    \
    barrier(CLK_LOCAL_MEM_FENCE);                                                \
    slots[0] = value;                                                            \
    barrier(CLK_LOCAL_MEM_FENCE);                                                \
    for (int i = 1; lane == 0 && i < lanes; ++i) {                               \
      const T a = slots[(i - 1) * stride], b = slots[i * stride];                \
      slots[i * stride] = COMBINED;                                              \
    }                                                                            \
    barrier(CLK_LOCAL_MEM_FENCE);                                                \
    const T a = *carry;                                                          \
    T b = slots[(lanes - 1 - lane) * stride];                                    \
    *carry = COMBINED;                                                           \
    b = slots[lane > 0 ? -stride : 0];                                           \
    return lane > 0 ? COMBINED : a;                                              \
  }

// --- tile_word:
// Where a 16-byte part of a 128-byte row lies in a tile. Each of eight rows has its parts in
// another order, so a column of parts covers all banks.
int tile_word(int row, int part) { return row * 32 + (part ^ row % 8) * 4; }
