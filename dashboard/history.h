// How a task's search went, from its candidates alone. Pure.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "archive/task_state.h"

namespace landrace {

// What one arm of an emitter gave, and took. Only answered candidates count.
struct ArmAccount {
  int64_t tried = 0;
  int64_t correct = 0;
  int64_t elites = 0;
  int64_t records = 0;
  double gain = 0;  // The logarithm of the factor by which its records cut the best time.
  double emit_seconds = 0;
  double compile_seconds = 0;
  double device_seconds = 0;

  void Add(const ArmAccount& other);
};

using ArmAccounts = std::map<std::string, ArmAccount>;  // By ArmName.

struct TaskHistory {
  // The answered candidates as their results came, but with the baseline first.
  std::vector<int64_t> order;
  // The baseline, and candidates that passed every input family, and took less time than all such
  // before them. One that was later found to be wrong is none.
  std::vector<int64_t> records;
  ArmAccounts accounts;
};

TaskHistory HistoryOf(const TaskState& state);

// At most `count` candidates, ascending. The best and the baseline come first. Then come the
// elites, the records, a few failures of each kind, the best's ancestors and the fittest, each with
// its parent, and then the rest.
std::vector<int64_t> NotableCandidates(const TaskState& state, const TaskHistory& history,
                                       int64_t count);

}  // namespace landrace
