// Plans a thread's memory accesses. Whatever a thread needs of a tensor (a vector, a halo, a
// transposed block) is a patch: a small box that it loads into registers first, in wide accesses.
#pragma once

#include <functional>
#include <map>
#include <vector>

#include "generator/program.h"
#include "generator/stage.h"
#include "generator/storage.h"

namespace landrace {

// A loop within a thread is unrolled up to this many trips, and only then can it read a patch.
constexpr int64_t kMostUnrolledTrips = 64;
// But not around a longer loop: its copies gain nothing, and can take NVRTC a minute.
bool IsUnrolled(const Program& program, const Value& loop);

struct Patch {
  int tensor = 0;
  int width = 1;              // Elements in one access.
  int64_t chunks = 1;         // Accesses.
  Index address;              // Of chunk number kChunkVariable; as a rule a multiple of `width`.
  std::vector<Index> mask;    // The patch is not needed unless these hold.
  bool may_overhang = false;  // It may reach beyond the tensor, so each access is checked.
  bool unaligned = false;     // Its address may be any element's.
  bool per_step = false;      // It varies with kColumnVariable.

  bool operator==(const Patch&) const = default;
};

// Numbers a patch's accesses, in Patch::address.
constexpr int kChunkVariable = kLineVariable + 1;

struct Patches {
  struct Read {
    int patch = 0;
    Index slot;  // The element's place in the patch; constant once loops are unrolled.
  };
  std::vector<Patch> patches;
  std::map<ValueId, Read> reads;  // Other loads go to memory one element at a time.
};

struct PatchOptions {
  VariableSet unrolled = {kElementVariable, kLineVariable};  // A patch covers all their values.
  bool unaligned = false;  // Wide accesses may start at any element, as they can on a CPU.
  // An address may be read from a tensor. That read is not guarded, so the thread's place must
  // exist.
  bool gathers = true;
};

// Adds the patches that `roots` read, and gives their numbers. Nothing at or below a value for
// which `skip` holds is looked at. `widest` limits an access, in bytes.
std::vector<int> PlanPatches(const Program& program, const std::vector<ValueId>& roots,
                             const Storage& storage, int widest,
                             const std::function<bool(ValueId)>& skip, Patches& into,
                             const PatchOptions& options = {});

// Whether any part of an access's address or mask is read from a tensor.
bool IsGathered(const Index& address, const std::vector<Index>& mask);

// How many elements of a thread's vector one aligned store covers; 1 if they are not adjacent, or
// would not fill a 32-bit word.
int StoreWidth(const Index& address, DType dtype, int vector, int widest);

// The largest magnitude that arises in computing any of the stage's indices.
int64_t LargestIndex(const Stage& stage);

}  // namespace landrace
