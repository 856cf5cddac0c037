// Made-up events, for tests of what is folded from them.
#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "archive/run_state.h"

namespace landrace {

inline proto::Timing MadeUpTiming(double ms, double noise = 0) {
  proto::Timing timing;
  timing.set_ms(ms);
  timing.set_low_ms(ms * (1 - noise));
  timing.set_high_ms(ms * (1 + noise));
  return timing;
}

// Correct, against an anchor of 10 ms. `work` (0 to 3) is its level on the last default axis.
inline proto::Result MadeUpResult(double ms, int work = 0, double noise = 0) {
  proto::Result result;
  result.set_verdict(proto::VERDICT_CORRECT);
  *result.mutable_timing() = MadeUpTiming(ms, noise);
  *result.mutable_anchor() = MadeUpTiming(10);
  result.mutable_features()->set_launches(1);
  result.mutable_features()->set_work_per_thread(std::vector<double>{1, 4, 16, 256}[work]);
  result.set_all_families(true);
  result.set_device_seconds(0.1);
  return result;
}

inline proto::Result MadeUpFailure(proto::Verdict verdict) {
  proto::Result result = MadeUpResult(0.001);
  result.set_verdict(verdict);
  return result;
}

inline proto::Event BindingEvent() {
  proto::Event event;
  event.mutable_binding()->mutable_device()->set_target(proto::TARGET_OPENCL);
  return event;
}

inline proto::Event ProposalEvent(int64_t id, int64_t parent = 0, int island = 0) {
  proto::Event event;
  proto::Proposal& proposal = *event.mutable_proposal();
  proposal.set_id(id);
  proposal.set_parent(parent);
  proposal.set_island(island);
  proposal.set_emitter("test");
  proposal.set_arm(id % 2 == 0 ? "even" : "odd");
  proposal.mutable_kernel()->set_source("kernel " + std::to_string(id));
  return event;
}

inline proto::Event ResultEvent(int64_t id, const proto::Result& result, bool again = false) {
  proto::Event event;
  proto::Outcome& outcome = again ? *event.mutable_remeasurement() : *event.mutable_result();
  outcome.set_id(id);
  *outcome.mutable_result() = result;
  return event;
}

// A run of one bound task, in memory.
class MadeUpRun {
 public:
  explicit MadeUpRun(const proto::ArchiveSettings& archive = {},
                     const proto::Event& binding = BindingEvent()) {
    proto::Event event;
    *event.mutable_settings()->mutable_archive() = archive;
    Apply(event);
    event.mutable_task_added();
    Apply(event);
    Apply(binding);
  }

  void Apply(const proto::Event& event) { EXPECT_EQ(state.Apply(event), absl::OkStatus()); }

  int64_t Evaluate(const proto::Result& result, int64_t parent = 0, int island = 0) {
    const int64_t id = task().candidates().size() + 1;
    Apply(ProposalEvent(id, parent, island));
    Apply(ResultEvent(id, result));
    return id;
  }

  const TaskState& task() const { return state.tasks()[0]; }
  const Archive& archive() const { return task().archive(); }

  std::vector<int64_t> EliteIds() const {
    std::vector<int64_t> ids;
    for (const proto::Elite& elite : archive().Elites()) ids.push_back(elite.id());
    return ids;
  }

  RunState state;
};

}  // namespace landrace
