// Parent selection, for every emitter.
#pragma once

#include <cstdint>
#include <optional>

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

}  // namespace landrace
