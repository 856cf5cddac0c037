// usage: store_bench grow RUN CANDIDATES
//        store_bench audit RUN
//
// `grow` fills a searched run to so many candidates, dealt to its tasks in turn. Their sources are
// copies of real ones, and their results are made up. It prints how long the commits took, and then
// exits as a crash would. bench/store/resume.py drives it.
//
// `audit` prints "TASK SOURCE_HASH MS" for each result in the log, and fails unless the run's state
// equals one that is replayed from the log alone. The fault test uses it.
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>

#include "archive/draw.h"
#include "archive/store.h"

namespace landrace {
namespace {

constexpr int kResultsInACommit = 20;  // 2,000 a second, with a sync every 10 ms.

proto::Result MadeUpOutcome(Rng& rng) {
  proto::Result result;
  proto::Features& features = *result.mutable_features();
  features.set_launches(1 + DrawBelow(3, rng));
  features.set_registers(16 + DrawBelow(200, rng));
  features.set_shared_bytes(DrawBelow(3, rng) * 4096);
  features.set_widest_access_bytes(4 << DrawBelow(3, rng));
  features.set_widest_access_elements(features.widest_access_bytes() / 4);
  features.set_block_barriers(DrawChance(0.5, rng));
  features.set_warp_primitives(DrawChance(0.5, rng));
  features.set_passes(1 + DrawBelow(30, rng) / 10.0);
  features.set_work_per_thread(1 << DrawBelow(10, rng));
  features.set_binary_hash(rng());
  result.set_compile_seconds(0.04);
  result.set_device_seconds(0.01);
  result.set_verdict(DrawChance(0.05, rng) ? proto::VERDICT_WRONG : proto::VERDICT_CORRECT);
  if (result.verdict() != proto::VERDICT_CORRECT) return result;
  const double ms = 1 + DrawBelow(1'000'000, rng) / 1e5;
  for (const auto& [timing, median] :
       {std::pair(result.mutable_timing(), ms), std::pair(result.mutable_anchor(), 10.0)}) {
    timing->set_ms(median);
    timing->set_low_ms(0.99 * median);
    timing->set_high_ms(1.01 * median);
    timing->set_samples(30);
  }
  result.set_all_families(ms < 1.5);
  proto::Profile& profile = *result.mutable_profile();
  profile.set_occupancy(0.5);
  profile.set_waves(3.2);
  profile.set_bytes_per_second(1e12 / ms);
  profile.set_bandwidth_share(0.9 / ms);
  profile.set_flops_per_second(1e11 / ms);
  profile.set_compute_share(0.1 / ms);
  profile.set_bottleneck(proto::BOTTLENECK_LATENCY);
  profile.set_evidence(fmt::format(
      "made up: {:.0f}% of the measured bandwidth, with 50% occupancy and 3.2 waves", 90 / ms));
  return result;
}

absl::Status AddMadeUpCandidate(Store& store, int task, proto::Proposal proposal, Rng& rng) {
  const int64_t id = store.state().tasks()[task].candidates().size() + 1;
  proposal.set_id(id);
  proposal.set_opening(false);
  proposal.set_parent(id - 1 - DrawBelow(std::min<int64_t>(id - 1, 200), rng));
  *proposal.mutable_kernel()->mutable_source() += fmt::format("// Copy {}.\n", id);
  proto::Event event;
  event.set_task(task);
  *event.mutable_proposal() = std::move(proposal);
  LR_RETURN_IF_ERROR(store.Append(event));
  event.mutable_result()->set_id(id);
  *event.mutable_result()->mutable_result() = MadeUpOutcome(rng);
  return store.Append(event);
}

absl::Status GrowRun(const std::string& folder, int64_t candidates) {
  using Clock = std::chrono::steady_clock;
  LR_ASSIGN_OR_RETURN(const auto store, Store::OpenToWrite(folder));
  std::vector<proto::Proposal> models;
  for (const TaskState& task : store->state().tasks()) {
    proto::Event event;
    event.set_task(static_cast<int>(models.size()));
    event.mutable_reopen();
    LR_RETURN_IF_ERROR(store->Append(event));
    LR_ASSIGN_OR_RETURN(models.emplace_back(),
                        store->ProposalOf(*task.Find(task.candidates().size())));
    candidates -= task.candidates().size();
  }
  Rng rng(1);
  std::vector<double> commit_ms;
  const auto start = Clock::now();
  for (int64_t made = 1; made <= candidates; ++made) {
    const int task = static_cast<int>(made % std::ssize(models));
    LR_RETURN_IF_ERROR(AddMadeUpCandidate(*store, task, models[task], rng));
    if (made % kResultsInACommit != 0 && made != candidates) continue;
    const auto before = Clock::now();
    LR_RETURN_IF_ERROR(store->Commit());
    commit_ms.push_back(std::chrono::duration<double, std::milli>(Clock::now() - before).count());
  }
  if (commit_ms.empty()) return absl::InvalidArgumentError("the run is that large already");
  std::sort(commit_ms.begin(), commit_ms.end());
  fmt::print(R"({{"results_per_second": {:.0f}, "source_bytes": {}, "commit_ms": )"
             R"({{"median": {:.2f}, "p99": {:.2f}, "longest": {:.2f}}}}})"
             "\n",
             candidates / std::chrono::duration<double>(Clock::now() - start).count(),
             models[0].kernel().source().size(), commit_ms[commit_ms.size() / 2],
             commit_ms[commit_ms.size() * 99 / 100], commit_ms.back());
  std::fflush(stdout);
  _exit(0);
}

absl::Status AuditRun(const std::string& folder) {
  LR_ASSIGN_OR_RETURN(const auto store, Store::OpenToRead(folder));
  LR_ASSIGN_OR_RETURN(const RunState replayed, store->Replay());
  if (replayed.Save().SerializeAsString() != store->state().Save().SerializeAsString()) {
    return absl::DataLossError("the state differs from the replayed one");
  }
  return store->Scan(1, [&](const proto::Event& event) {
    if (!event.has_result()) return absl::OkStatus();
    const TaskState& task = replayed.tasks()[event.task()];
    fmt::print("{} {} {}\n", task.definition().task().name(),
               task.candidates().rows()[event.result().id() - 1].source_hash,
               event.result().result().timing().ms());
    return absl::OkStatus();
  });
}

}  // namespace
}  // namespace landrace

int main(int argc, char** argv) {
  const std::string command = argc > 1 ? argv[1] : "";
  absl::Status status = absl::InvalidArgumentError("give `grow RUN CANDIDATES` or `audit RUN`");
  if (command == "grow" && argc == 4)
    status = landrace::GrowRun(argv[2], std::strtoll(argv[3], nullptr, 10));
  if (command == "audit" && argc == 3) status = landrace::AuditRun(argv[2]);
  if (status.ok()) return 0;
  fmt::print(stderr, "store_bench: {}\n", std::string(status.message()));
  return 1;
}
