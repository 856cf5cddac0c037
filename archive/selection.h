// Parent selection, for every emitter.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "archive/archive.h"
#include "archive/draw.h"

namespace landrace {

struct Parent {
  int64_t id = 0;
  int island = 0;     // Where its child belongs.
  Gradient gradient;  // Where its child should head.
};

// An elite, by the archive's kind of selection. Under each kind, one with a steeper gradient is
// likelier. Nothing while the archive is empty.
std::optional<Parent> SelectParent(const Archive& archive, Rng& rng);

// Draws as SelectParent does, but weighs each island once. The archive must not change meanwhile.
class ParentSelector {
 public:
  explicit ParentSelector(const Archive& archive);

  std::optional<Parent> Draw(Rng& rng);

 private:
  struct Island {
    std::vector<Parent> parents;
    std::vector<double> weights;
  };

  const Island& Weighed(int island);

  const Archive& archive_;
  std::vector<Island> islands_;
};

}  // namespace landrace
