// Shares a task's budget between a model, which takes a minute for a candidate, and emitters that
// could use all of it in that time. Pure.
#pragma once

#include <deque>

#include "archive/task_state.h"

namespace landrace {

class ModelPacing {
 public:
  ModelPacing(const proto::Settings& settings, const TaskState& state)
      : settings_(settings), state_(state) {}

  // Whether the opening has had enough of the budget for the first call not to wait for its end.
  bool OpeningHadItsShare() const;
  bool InLastSeconds() const;
  // The leader is all but at the memory's limit.
  bool NearTheLimit() const;
  bool TooLateToBuy() const { return InLastSeconds() || NearTheLimit(); }

  // To be told of each change. Calls are taken to end in the order that they began.
  void SetCallsInFlight(int calls);
  // Whether the others must wait, as they have had their share since the oldest call began, or
  // would leave no room for the answers.
  bool OthersMustWait() const;

 private:
  double Spent() const;  // From 0 to 1.

  const proto::Settings& settings_;
  const TaskState& state_;
  std::deque<double> spent_when_asked_;
};

}  // namespace landrace
