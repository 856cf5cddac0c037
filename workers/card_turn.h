// Lets several workers share a card, by having one at a time on it.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "workers/sandbox/descriptor.h"
#include "workers/sandbox/runner_process.h"

namespace landrace {

// A turn is a `flock` on the file that LANDRACE_TURNS names. Without that, it is always held.
class CardTurn {
 public:
  CardTurn();

  bool shared() const { return !path_.empty(); }
  bool held() const { return !shared() || static_cast<bool>(locked_); }
  // Waits for it, unless it is held. Unavailable if the file cannot be locked.
  absl::Status Take(const ShouldStop& stop);
  void Yield() { locked_ = Descriptor(); }

 private:
  std::string path_;
  Descriptor locked_;
};

}  // namespace landrace
