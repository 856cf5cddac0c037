// One search by the product's emitters and archive, fed by a benchmark's device.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "archive/run_state.h"
#include "bench/knowledge/bench_device.h"
#include "emitters/portfolio.h"
#include "knowledge/advice.h"
#include "knowledge/lessons.h"

namespace landrace {

// What a coordinator gives a worker with 16 cores.
constexpr int kLeasesOfAWorker = 19;

// A search has got there with a kernel within this multiple of the best known time.
constexpr double kCloseToBest = 1.03;

struct BenchedSearch {
  RunState run;
  std::vector<proto::Proposal> proposals;

  const TaskState& state() const { return run.tasks()[0]; }
  // Up to the first correct kernel that takes no longer, the plain program included.
  std::optional<int> EvaluationsToReach(double ms) const;
  absl::StatusOr<Lessons> Teach(const Task& task) const;
};

struct SearchPlan {
  const Advice* advice = nullptr;  // Null for a cold search.
  uint64_t seed = 0;
  int evaluations = 0;
  double enough = 0;  // It stops at a kernel within this multiple of the best known time.
  int in_flight = kLeasesOfAWorker;  // At most.
  std::string ledger;                // See BenchDevice.
  proto::ArchiveSettings archive = DefaultArchiveSettings();
  Portfolio::Advantage advantage = nullptr;
  // If given, it joins the product's emitters.
  std::unique_ptr<Emitter> (*extra)(const SearchView&) = nullptr;
  // If given, it takes the place of the product's emitters.
  std::unique_ptr<Emitter> (*control)(const SearchView&) = nullptr;
  // Each takes the place of the product's emitter of that name.
  std::map<std::string, std::unique_ptr<Emitter> (*)(const SearchView&)> replacements;
};

// It proposes as far ahead as a coordinator does, and takes the results in order, so that a seed
// repeats it.
absl::StatusOr<BenchedSearch> RunBenchedSearch(BenchDevice& device, const Workload& workload,
                                               const SearchPlan& plan);

}  // namespace landrace
