// What one output's judgements on all the families add up to. Pure.
#pragma once

#include <optional>

#include "workers/oracle/checker.h"

namespace landrace {

class FamilyTally {
 public:
  // Expected values that differ by less than the share `rounding` count as the same.
  FamilyTally(const TaskOutput& output, double rounding) : output_(output), rounding_(rounding) {}

  void Add(const OutputJudgement& judgement);  // It is not kWrong.
  void PassAfterAll();  // A family that gave no verdict has passed with smaller values.
  // The expected values were the same on every family, but for rounding.
  bool constant() const { return same_ || vanishes_; }
  // FailedPrecondition unless more families pass than give no verdict. OutOfRange if the
  // output should always vanish, and does not.
  absl::Status Conclude() const;

 private:
  const TaskOutput& output_;
  double rounding_;
  int families_ = 0;
  int passed_ = 0;
  int undecided_ = 0;
  int noise_ = 0;
  std::optional<Errors> first_;
  bool same_ = true;
  bool vanishes_ = true;
  std::string above_noise_;
};

}  // namespace landrace
