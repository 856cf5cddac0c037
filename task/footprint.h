// Which elements of a tensor are read, worked out from index expressions with no enumeration.
#pragma once

#include <cstdint>
#include <vector>

#include "task/index.h"

namespace landrace {

// A set of row-major positions. Where a set is too irregular to hold, part of it is dropped, so
// that a footprint is always a subset of the truth.
class Footprint {
 public:
  // Adds the values that `position` takes where every entry of `mask` is >= 0.
  void Add(const Index& position, const std::vector<Index>& mask = {});

  // Expressions whose values are the set. Their variables' ids are below kFirstFreeVariable.
  std::vector<Index> Positions() const;
  static constexpr int kFirstFreeVariable = 64;

  int64_t Count() const;

 private:
  // An offset plus multiples of strides.
  struct Lattice {
    struct Step {
      int64_t stride;
      int64_t count;
      // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 misreads a defaulted comparison.
      auto operator<=>(const Step&) const = default;
    };
    int64_t offset = 0;
    std::vector<Step> steps;

    // Sorts and joins steps. Drops those that overlap others, and then returns false.
    bool Normalize();
    bool Absorb(const Lattice& other);
    int64_t size() const;
    int64_t last() const;
  };

  void AddLinear(const Index& position);

  std::vector<Lattice> lattices_;
};

}  // namespace landrace
