// --- tile_ring:
// The copy engine fills SLOTS tiles in turn. Each has a barrier that counts the bytes that have
// arrived, and one that counts the warps that are done with it.
template <int SLOTS, int WARPS>
struct TileRing {
  unsigned barriers;

  __device__ explicit TileRing(float* memory) : barriers(__cvta_generic_to_shared(memory)) {
    if (threadIdx.x < 2 * SLOTS) {
      asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(barriers + 8 * threadIdx.x),
                   "r"(threadIdx.x < SLOTS ? 1 : WARPS)
                   : "memory");
      asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    }
    __syncthreads();
  }

  __device__ static void Wait(unsigned barrier, unsigned parity) {
    unsigned passed;
    do {
      asm volatile(
          "{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2; selp.b32 %0, 1, 0, p; }"
          : "=r"(passed)
          : "r"(barrier), "r"(parity)
          : "memory");
    } while (!passed);
  }

  // For one thread: waits until the turn's slot is free, and gives the barrier for its copies.
  __device__ unsigned Claim(unsigned turn, unsigned bytes) const {
    const unsigned full = barriers + 8 * (turn % SLOTS);
    if (turn >= SLOTS) Wait(full + 8 * SLOTS, (turn / SLOTS - 1) % 2);
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(full), "r"(bytes)
                 : "memory");
    return full;
  }

  __device__ void Await(unsigned turn) const {
    Wait(barriers + 8 * (turn % SLOTS), turn / SLOTS % 2);
    __syncwarp();
  }

  // For each warp, once it has read all that it needs of the turn's slot.
  __device__ void Release(unsigned turn) const {
    const unsigned barrier = barriers + 8 * (SLOTS + turn % SLOTS);
    __syncwarp();
    if (threadIdx.x % 32 == 0)
      asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(barrier) : "memory");
  }
};

// --- tile_copy_run:
// Starts to copy adjacent words.
__device__ inline void tile_copy_run(float* to, const float* from, unsigned words,
                                     unsigned barrier) {
  const unsigned shared = __cvta_generic_to_shared(to);
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes "
      "[%0], [%1], %2, [%3];" ::"r"(shared),
      "l"(from), "r"(4 * words), "r"(barrier)
      : "memory");
}

// --- tile_map:
// A tensor map takes 128 aligned bytes, within twice as many of scratch.
__device__ inline size_t tile_map(const float* scratch) {
  return ((size_t)scratch + 127) / 128 * 128;
}

// --- tile_write_map: tile_map
// For one warp. The tensor has four axes, the first contiguous, and a box has one place on the last
// two. Boxes arrive with the 128-byte swizzle, and with zeros where they pass an end.
template <int TYPE>
__device__ inline void tile_write_map(float* scratch, const void* tensor,
                                      const unsigned (&extents)[4], const long long (&strides)[3],
                                      unsigned box_width, unsigned box_height) {
  __shared__ __align__(128) unsigned words[32];
  const unsigned map = __cvta_generic_to_shared(words);
  words[threadIdx.x] = 0;
  __syncwarp();
#define TILE_SET(field, operands, ...)                                                        \
  asm volatile("tensormap.replace.tile." field " [%0], " operands ";" ::"r"(map), __VA_ARGS__ \
               : "memory")
#define TILE_SET_AXIS(axis, box)                                                  \
  TILE_SET("global_dim.shared::cta.b1024.b32", #axis ", %1", "r"(extents[axis])); \
  TILE_SET("box_dim.shared::cta.b1024.b32", #axis ", %1", "r"(box));              \
  TILE_SET("element_stride.shared::cta.b1024.b32", #axis ", %1", "r"(1))
  // Before CUDA 12.5 a stride counts 16 bytes.
  constexpr int UNIT = __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ < 1205 ? 16 : 1;
  if (threadIdx.x == 0) {
    TILE_SET("global_address.shared::cta.b1024.b64", "%1", "l"(tensor));
    TILE_SET("rank.shared::cta.b1024.b32", "%1", "n"(3));
    TILE_SET_AXIS(0, box_width);
    TILE_SET_AXIS(1, box_height);
    TILE_SET_AXIS(2, 1);
    TILE_SET_AXIS(3, 1);
    TILE_SET("global_stride.shared::cta.b1024.b64", "0, %1", "l"(strides[0] / UNIT));
    TILE_SET("global_stride.shared::cta.b1024.b64", "1, %1", "l"(strides[1] / UNIT));
    TILE_SET("global_stride.shared::cta.b1024.b64", "2, %1", "l"(strides[2] / UNIT));
    TILE_SET("elemtype.shared::cta.b1024.b32", "%1", "n"(TYPE));
    TILE_SET("swizzle_mode.shared::cta.b1024.b32", "%1", "n"(3));
  }
#undef TILE_SET
#undef TILE_SET_AXIS
  __syncwarp();
  asm volatile(
      "tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned "
      "[%0], [%1], 128;" ::"l"(tile_map(scratch)),
      "r"(map)
      : "memory");
  __syncwarp();
}

// --- tile_copy_box: tile_map
// The copy engine may still hold a map that an earlier run left at this address.
__device__ inline void tile_open_map(const float* scratch) {
  asm volatile("fence.proxy.tensormap::generic.acquire.gpu [%0], 128;" ::"l"(tile_map(scratch))
               : "memory");
}

// Starts to copy the box that has this corner.
__device__ inline void tile_copy_box(float* to, const float* scratch, int x, int y, int z, int w,
                                     unsigned barrier) {
  const unsigned shared = __cvta_generic_to_shared(to);
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes "
      "[%0], [%1, {%2, %3, %4, %5}], [%6];" ::"r"(shared),
      "l"(tile_map(scratch)), "r"(x), "r"(y), "r"(z), "r"(w), "r"(barrier)
      : "memory");
}

// --- tile_held_rows: tile_word tile_store_split_mixed
// Rows that arrive as f32, and that each thread rounds or splits into T in its registers. Of each
// eight rows it takes them in the order 0, 2, 4, 6, 1, 3, 5, 7, so that its loads meet in no bank.
template <class T, int ROWS, int PRODUCTS, bool TURNED>
struct HeldRows {
  static constexpr int PAIR = 4 / sizeof(T), PLANES = PRODUCTS > 1 ? 2 : 1;
  unsigned words[PLANES][16];

  __device__ explicit HeldRows(const float* tile) {
    const int lane = threadIdx.x % 32;
#pragma unroll
    for (int i = 0; i < 16; ++i) {
      const int row = threadIdx.x / 32 * 16 + i % 2 * 8 + lane / 4 % 4 * 2 + lane / 16;
      const int term = (i / 2 * 4 + lane % 4) * PAIR;
      float terms[2];
      if constexpr (TURNED) {
#pragma unroll
        for (int k = 0; k < PAIR; ++k)
          terms[k] = tile[tile_word(row / 32 * 32 * PAIR + term + k, row % 32 / 4) + row % 4];
      } else {
        const float* const at =
            tile + tile_word(i / 2 * 4 * PAIR / 32 * ROWS + row, term % 32 / 4) + term % 4;
        if constexpr (PAIR == 2) {
          const float2 both = *(const float2*)at;
          terms[0] = both.x, terms[1] = both.y;
        } else {
          terms[0] = *at;
        }
      }
#pragma unroll
      for (int plane = 0; plane < PLANES; ++plane) {
        unsigned& word = words[plane][i];
        if constexpr (PAIR == 2) {
          word = pack_word((const T*)nullptr, terms, 0);
          terms[0] -= unpack((const T*)nullptr, &word, 0);
          terms[1] -= unpack((const T*)nullptr, &word, 1);
        } else if (PRODUCTS == 2) {
          word = plane == 0 ? __float_as_uint(to_tf32(terms[0])) : tile_correction<0>(terms[0]);
        } else {
          word = __float_as_uint(to_tf32(terms[0]));
          terms[0] -= __uint_as_float(word & 0xffffe000u);
        }
      }
    }
    // They must be in their registers before the first product starts.
#pragma unroll
    for (int i = 0; i < 16 * PLANES; ++i) asm volatile("" : "+r"(words[i / 16][i % 16])::"memory");
  }

  __device__ const unsigned* operator()(int plane, int step, int) const {
    return words[plane] + 4 * step;
  }
};

// --- tile_halo:
// Describes a strip of a halo, which has no swizzle and so may start at any place. That start, and
// the distances to a step's second part and to the next eight rows, all count 16 bytes.
__device__ inline long long tile_halo(const float* halo, unsigned first, unsigned second,
                                      unsigned eight) {
  const unsigned shared = __cvta_generic_to_shared(halo);
  return (((shared & 0x3ffff) >> 4) + first + (second << 16)) | (long long)eight << 32;
}
