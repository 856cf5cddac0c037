// Device code that generated CUDA kernels use. A kernel file gets only the sections that it needs.
// Each section opens with its name, then the sections that it depends on. No toolkit header is
// included, as those would triple the time to compile a candidate. The other .cuh files continue
// it.

// --- bf16:
struct bf16 {
  unsigned short bits;
};
__device__ inline float widen(bf16 x) { return __uint_as_float(unsigned(x.bits) << 16); }
__device__ inline bf16 to_bf16(float x) {
#if __CUDA_ARCH__ >= 800
  bf16 rounded;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(rounded.bits) : "f"(x));
  return rounded;
#else
  const unsigned bits = __float_as_uint(x);
  return {(unsigned short)(x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16)};
#endif
}
__device__ inline float unpack(const bf16*, const unsigned* words, int i) {
  return __uint_as_float(i % 2 ? words[i / 2] & 0xffff0000u : words[i / 2] << 16);
}
__device__ inline unsigned pack_word(const bf16*, const float* values, int word) {
  const float low = values[2 * word], high = values[2 * word + 1];
#if __CUDA_ARCH__ >= 800
  unsigned both;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(both) : "f"(high), "f"(low));
  return both;
#else
  return to_bf16(low).bits | unsigned(to_bf16(high).bits) << 16;
#endif
}

// --- f16:
struct f16 {
  unsigned short bits;
};
__device__ inline float widen(f16 x) {
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
  return wide;
}
__device__ inline f16 to_f16(float x) {
  f16 rounded;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(rounded.bits) : "f"(x));
  return rounded;
}
__device__ inline float unpack(const f16*, const unsigned* words, int i) {
  return widen(f16{(unsigned short)(words[i / 2] >> i % 2 * 16)});
}
__device__ inline unsigned pack_word(const f16*, const float* values, int word) {
  const float low = values[2 * word], high = values[2 * word + 1];
#if __CUDA_ARCH__ >= 800
  unsigned both;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(both) : "f"(high), "f"(low));
  return both;
#else
  return to_f16(low).bits | unsigned(to_f16(high).bits) << 16;
#endif
}

// --- f32:
__device__ inline float unpack(const float*, const unsigned* words, int i) {
  return __uint_as_float(words[i]);
}
__device__ inline unsigned pack_word(const float*, const float* values, int word) {
  return __float_as_uint(values[word]);
}

// --- f64:
__device__ inline double unpack(const double*, const unsigned* words, int i) {
  return __hiloint2double(words[2 * i + 1], words[2 * i]);
}
__device__ inline unsigned pack_word(const double*, const double* values, int word) {
  return word % 2 ? __double2hiint(values[word / 2]) : __double2loint(values[word / 2]);
}

// --- i32:
__device__ inline int unpack(const int*, const unsigned* words, int i) { return words[i]; }
__device__ inline unsigned pack_word(const int*, const int* values, int word) {
  return values[word];
}

// --- i64:
__device__ inline long long unpack(const long long*, const unsigned* words, int i) {
  return (unsigned long long)words[2 * i + 1] << 32 | words[2 * i];
}
__device__ inline unsigned pack_word(const long long*, const long long* values, int word) {
  return (unsigned long long)values[word / 2] >> word % 2 * 32;
}

// --- bool:
__device__ inline bool unpack(const bool*, const unsigned* words, int i) {
  return words[i / 4] >> i % 4 * 8 & 0xff;
}
__device__ inline unsigned pack_word(const bool*, const bool* values, int word) {
  values += 4 * word;
  return values[0] | values[1] << 8 | values[2] << 16 | values[3] << 24;
}

// --- pack:
// Streaming accesses are the first to leave the caches. Prefetching loads skip L1, and have L2
// fetch 256 bytes at a time.
enum Hint { CACHED, STREAMING, PREFETCHING };

template <Hint HINT, class Bits>
__device__ inline Bits load_bits(const Bits* from) {
#if __CUDA_ARCH__ >= 800
  if constexpr (HINT == PREFETCHING && sizeof(Bits) == 16) {
    Bits bits;
    asm volatile("ld.global.L1::no_allocate.L2::256B.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(bits.x), "=r"(bits.y), "=r"(bits.z), "=r"(bits.w)
                 : "l"(from));
    return bits;
  }
#endif
  return HINT == CACHED ? *from : __ldcs(from);
}

// WIDTH adjacent elements, moved by one instruction. They stay packed in 32-bit registers until
// they are used, so that 16-bit types take half the room.
template <class T, int WIDTH>
struct alignas(sizeof(T) * WIDTH < 4 ? 4 : sizeof(T) * WIDTH) Pack {
  static constexpr int BYTES = sizeof(T) * WIDTH;
  unsigned words[(BYTES + 3) / 4];

  __device__ auto operator[](int i) const { return unpack((const T*)nullptr, words, i); }

  template <Hint HINT = CACHED>
  __device__ void load(const T* from) {
    if constexpr (BYTES == 16) {
      const uint4 bits = load_bits<HINT>((const uint4*)from);
      words[0] = bits.x, words[1] = bits.y, words[2] = bits.z, words[3] = bits.w;
    } else if constexpr (BYTES == 8) {
      const uint2 bits = load_bits<HINT>((const uint2*)from);
      words[0] = bits.x, words[1] = bits.y;
    } else if constexpr (BYTES == 4) {
      words[0] = load_bits<HINT>((const unsigned*)from);
    } else if constexpr (BYTES == 2) {
      words[0] = load_bits<HINT>((const unsigned short*)from);
    } else {
      words[0] = load_bits<HINT>((const unsigned char*)from);
    }
  }
};

// --- load_tail: pack
// The last `count` elements of a tensor, where they are too few for a whole Pack.
template <class T, int WIDTH>
__device__ inline void load_tail(Pack<T, WIDTH>& to, const T* from, int count) {
  to = {};
#pragma unroll
  for (int i = 0; i < WIDTH - 1; ++i) {
    if (i >= count) break;
    Pack<T, 1> one;
    one.load(from + i);
    to.words[i * sizeof(T) / 4] |= one.words[0] << i * sizeof(T) % 4 * 8;
    if constexpr (sizeof(T) == 8) to.words[2 * i + 1] = one.words[1];
  }
}

// --- store: pack
template <Hint HINT, class Bits>
__device__ inline void store_bits(void* to, Bits bits) {
  if constexpr (HINT == CACHED) {
    *(Bits*)to = bits;
  } else {
    __stcs((Bits*)to, bits);
  }
}

// Rounds WIDTH values to T, and writes them with one instruction of 4 to 16 bytes.
template <int WIDTH, Hint HINT = CACHED, class T, class Value>
__device__ inline void store(T* to, const Value* values) {
  constexpr int WORDS = sizeof(T) * WIDTH / 4;
  unsigned words[4];
#pragma unroll
  for (int i = 0; i < WORDS; ++i) words[i] = pack_word(to, values, i);
  if constexpr (WORDS == 4) store_bits<HINT>(to, uint4{words[0], words[1], words[2], words[3]});
  if constexpr (WORDS == 2) store_bits<HINT>(to, uint2{words[0], words[1]});
  if constexpr (WORDS == 1) store_bits<HINT>(to, words[0]);
}

// --- copy_async: pack
// Global to shared memory without passing through registers, so a whole row can be in flight.
template <class T, int WIDTH>
__device__ inline void copy_async(Pack<T, WIDTH>& to, const T* from) {
  const unsigned shared = __cvta_generic_to_shared(&to);
  constexpr int BYTES = Pack<T, WIDTH>::BYTES;
  if constexpr (BYTES == 16) {
    asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16;" ::"r"(shared), "l"(from)
                 : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(shared), "l"(from), "n"(BYTES)
                 : "memory");
  }
}
__device__ inline void wait_for_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

// --- fast_exp:
// Two instructions. Results below 2^-126 become 0.
__device__ inline float fast_exp(float x) {
  float power;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x * 1.44269504f));
  return power;
}

// --- fast_divide:
// Within 2 units in the last place. Unlike __fdividef, it is right for divisors above 2^126 too.
__device__ inline float fast_divide(float a, float b) {
  asm("div.full.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}

// --- fast_tanh_softplus: fast_exp
// tanh(log(1 + e)) is n / (n + 2), with n = e (e + 2). From x = 20 on it is 1.
__device__ inline float fast_tanh_softplus(float x) {
  const float e = fast_exp(x > 20 ? 20 : x), n = e * (e + 2);
  return __fdividef(n, n + 2);
}

// --- fast_one_plus_erf:
// Within 2e-7. The polynomial is a fit to log2(erfc(a)), and falls for all a.
__device__ inline float fast_one_plus_erf(float x) {
  constexpr float TERMS[] = {3.75632604e-4f,  -1.27510435e-3f, -1.10299594e-3f, 2.85194106e-2f,
                             -1.48591831e-1f, -9.18395698e-1f, -1.6279099f};
  const float a = fabsf(x);
  float power = -3.64466359e-5f, tail;
#pragma unroll
  for (int i = 0; i < 7; ++i) power = power * a + TERMS[i];
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(tail) : "f"(power * a));
  return x < 0 ? tail : 2 - tail;
}

// --- maximum:
// Unlike fmax, it lets NaN win.
template <class T>
__device__ inline T maximum(T a, T b) {
  return a > b || a != a ? a : b;
}
#if __CUDA_ARCH__ >= 800
__device__ inline float maximum(float a, float b) {
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
#endif

// --- minimum:
// Unlike fmin, it lets NaN win.
template <class T>
__device__ inline T minimum(T a, T b) {
  return a < b || a != a ? a : b;
}
#if __CUDA_ARCH__ >= 800
__device__ inline float minimum(float a, float b) {
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
#endif

// --- floor_div:
// Python's //. A divisor of 0 gives 0.
template <class T>
__device__ inline T floor_div(T a, T b) {
  if (b == 0 || b == -1) return T(0ull - (b ? a : 0));
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

// --- floor_mod:
// Python's %. A divisor of 0 gives 0.
template <class T>
__device__ inline T floor_mod(T a, T b) {
  const T rest = b == 0 || b == -1 ? 0 : a % b;
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

// --- exchange:
template <class T, int COUNT>
__device__ inline T* exchange() {
  __shared__ T slots[COUNT];
  return slots;
}

// --- reduce_lanes: exchange
// Combines the values of the LANES threads that share a row and lie STRIDE apart, and gives each
// of them the result: by shuffles within a warp, then through shared memory.
template <int LANES, int STRIDE, int THREADS, class T, class Combine>
__device__ inline T reduce_lanes(T value, T neutral, Combine combine) {
  constexpr int SPAN = LANES * STRIDE, WIDTH = STRIDE < 32 ? 32 : STRIDE, PARTS = SPAN / WIDTH;
#pragma unroll
  for (int offset = (SPAN < 32 ? SPAN : 32) / 2; offset >= STRIDE; offset /= 2) {
    value = combine(value, __shfl_xor_sync(~0u, value, offset));
  }
  if constexpr (PARTS > 1) {
    T* slots = exchange<T, THREADS / WIDTH * STRIDE>() + threadIdx.x % STRIDE;
    __syncthreads();
    if (threadIdx.x % WIDTH < STRIDE) slots[threadIdx.x / WIDTH * STRIDE] = value;
    __syncthreads();
    slots += threadIdx.x / SPAN * PARTS * STRIDE;
    if constexpr (STRIDE == 1 && PARTS > 8) {
      value = threadIdx.x % 32 < PARTS ? slots[threadIdx.x % 32] : neutral;
      return reduce_lanes<32, 1, THREADS>(value, neutral, combine);
    }
    value = slots[0];
#pragma unroll
    for (int part = 1; part < PARTS; ++part) value = combine(value, slots[part * STRIDE]);
  }
  return value;
}

// --- scan_lanes: exchange
// Gives each of the LANES threads that share a row the carry combined with the values of the lanes
// before it, and moves the carry past all of them.
template <int LANES, int STRIDE, int THREADS, class T, class Combine>
__device__ inline T scan_lanes(T value, T& carry, T neutral, Combine combine) {
  constexpr int SPAN = LANES * STRIDE, WIDTH = STRIDE < 32 ? 32 : STRIDE, PARTS = SPAN / WIDTH;
  constexpr int GROUP = SPAN < 32 ? SPAN : 32;
  T within_warp = neutral;
  if constexpr (STRIDE < GROUP) {
#pragma unroll
    for (int offset = STRIDE; offset < GROUP; offset *= 2) {
      const T earlier = __shfl_up_sync(~0u, value, offset, GROUP);
      if (threadIdx.x % GROUP >= offset) value = combine(earlier, value);
    }
    const T earlier = __shfl_up_sync(~0u, value, STRIDE, GROUP);
    if (threadIdx.x % GROUP >= STRIDE) within_warp = earlier;
  }
  T before = neutral, total = neutral;
  if constexpr (PARTS > 1) {
    T* slots = exchange<T, THREADS / WIDTH * STRIDE>() + threadIdx.x % STRIDE;
    __syncthreads();
    if (threadIdx.x % WIDTH >= WIDTH - STRIDE) slots[threadIdx.x / WIDTH * STRIDE] = value;
    __syncthreads();
    slots += threadIdx.x / SPAN * PARTS * STRIDE;
#pragma unroll
    for (int part = 0; part < PARTS; ++part) {
      if (part == threadIdx.x % SPAN / WIDTH) before = total;
      total = combine(total, slots[part * STRIDE]);
    }
  } else {
    total = __shfl_sync(~0u, value, GROUP - STRIDE + threadIdx.x % STRIDE, GROUP);
  }
  before = combine(carry, combine(before, within_warp));
  carry = combine(carry, total);
  return before;
}

// --- look_back: reduce_lanes
// A scan across blocks in one pass (Merrill and Garland's decoupled look-back). Gives the
// combination of the totals of all earlier parts of the row. A block publishes its own total at
// once, and its running total when it knows it, so its first warp seldom has to look far. Each link
// holds a state and a 32-bit value in one word, and starts as zero. Blocks start in order, so those
// that are waited for are running.
template <class T, class Combine>
__device__ inline T look_back(long long* chain, int part, T total, T neutral, Combine combine) {
  enum State : int { EMPTY, OWN_TOTAL, RUNNING_TOTAL };
  union Link {
    long long word;
    struct {
      T value;
      State state;
    } parts;
  };
  volatile long long* links = chain;
  __shared__ T result;
  if (threadIdx.x < 32) {
    Link link;
    link.parts = {total, OWN_TOTAL};
    if (threadIdx.x == 0) links[part] = link.word;
    T before = neutral;
    for (int other = part - 1 - int(threadIdx.x);; other -= 32) {
      link.parts = {neutral, RUNNING_TOTAL};
      do {
        if (other >= 0) link.word = links[other];
      } while (__any_sync(~0u, link.parts.state == EMPTY));
      const unsigned complete = __ballot_sync(~0u, link.parts.state == RUNNING_TOTAL);
      const bool covered = complete & ((1u << threadIdx.x) - 1);
      before = combine(
          reduce_lanes<32, 1, 32>(covered ? neutral : link.parts.value, neutral, combine), before);
      if (complete) break;
    }
    link.parts = {combine(before, total), RUNNING_TOTAL};
    if (threadIdx.x == 0) links[part] = link.word, result = before;
  }
  __syncthreads();
  return result;
}

// --- reduce_cluster:
__device__ inline void cluster_arrive() { asm volatile("barrier.cluster.arrive;" ::: "memory"); }
__device__ inline void cluster_wait() { asm volatile("barrier.cluster.wait;" ::: "memory"); }

// Combines a row's value across the BLOCKS blocks of a cluster. Each block writes into the shared
// memory of all, so one barrier is enough. TAG keeps the slots of different calls apart.
template <int BLOCKS, int LANES, int ROWS, int TAG, class T, class Combine>
__device__ inline T reduce_cluster(T value, int row, int lane, Combine combine) {
  __shared__ T slots[BLOCKS][ROWS];
  for (int peer = lane; peer < BLOCKS; peer += LANES) {
    T* remote;
    asm("mapa.u64 %0, %1, %2;" : "=l"(remote) : "l"(&slots[blockIdx.x % BLOCKS][row]), "r"(peer));
    *remote = value;
  }
  cluster_arrive();
  cluster_wait();
  value = slots[0][row];
#pragma unroll
  for (int peer = 1; peer < BLOCKS; ++peer) value = combine(value, slots[peer][row]);
  return value;
}
