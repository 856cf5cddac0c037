// Shows a search as it goes, on standard error: one live line on a terminal, else plain lines.
#pragma once

#include <string>

#include "archive/run_state.h"
#include "coordinator/coordinator.h"

namespace landrace {

class ProgressDisplay {
 public:
  explicit ProgressDisplay(const RunState& state);
  ProgressDisplay(const ProgressDisplay&) = delete;
  ProgressDisplay& operator=(const ProgressDisplay&) = delete;
  ~ProgressDisplay();

  void Update(const Progress& progress);

 private:
  std::string Phase(const Progress& progress) const;
  std::string Figures(const Progress& progress) const;

  const RunState& state_;
  const bool live_;
  std::string phase_;
  std::string line_;
  int64_t best_ = 0;
  Instant shown_;
};

}  // namespace landrace
