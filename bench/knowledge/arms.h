// The searches of one task with no knowledge, with all of it, and with one genome of it.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "bench/knowledge/benched_search.h"

namespace landrace {

enum KnowledgeArm { kColdArm, kWarmArm, kNearestArm };
constexpr std::array kKnowledgeArmNames = {"cold", "warm", "nearest"};

struct ArmsPlan {
  int evaluations = 0;  // The most for each search.
  int seeds = 0;
  bool nearest = true;
  bool quick = false;  // Only the warm arm goes beyond the plain program.
};

struct SearchedArms {
  double best_known_ms = 0;
  std::string nearest_task;
  // By arm and seed. An arm that was not run has none.
  std::array<std::vector<BenchedSearch>, kKnowledgeArmNames.size()> searches;
};

// No search writes to the knowledge base, so none teaches another.
absl::StatusOr<SearchedArms> SearchArms(BenchDevice& device, const Workload& workload,
                                        const Records& knowledge, const ArmsPlan& plan);

}  // namespace landrace
