#include "coordinator/known_good.h"

#include <fmt/format.h>

#include <limits>

#include "emitters/generated.h"
#include "task/files/task_file.h"
#include "task/task_proto.h"

namespace landrace {
namespace {

constexpr const char* kProbeTask =
    "name: probe\ninputs: {x: \"f32[64, 1024]\"}\ncompute: y = x * x + x\noutputs: [y]\n";

proto::Lease TestLease(const ShelvedWorkload& workload, const proto::Kernel& kernel,
                       uint64_t nonce) {
  proto::Lease lease;
  lease.set_workload(workload.key);
  proto::Request& request = *lease.mutable_request();
  *request.mutable_kernel() = kernel;
  if (nonce != 0) *request.mutable_kernel()->mutable_source() += fmt::format("\n// {}\n", nonce);
  request.set_purpose(proto::PURPOSE_SEARCH);
  // As a clear loser it meets only the inputs that an anchor is known to pass.
  request.set_leader_fitness(std::numeric_limits<float>::max());
  return lease;
}

}  // namespace

bool HasProvenAnchor(const Site& site) { return site.search.state().TimeToBeat() != nullptr; }

proto::Lease KnownGoodKernels::Anchor(const Site& site, uint64_t nonce) {
  return TestLease(*site.workload, site.search.state().binding().anchor(), nonce);
}

absl::StatusOr<proto::Lease> KnownGoodKernels::Probe(const Worker& worker, uint64_t nonce) {
  SmallTask& small = by_model_[worker.model];
  if (small.workload == nullptr) {
    LR_ASSIGN_OR_RETURN(const Task task, ParseTask(kProbeTask, "probe"));
    LR_ASSIGN_OR_RETURN(const auto plain, ProposePlainProgram(task, worker.self.device()));
    proto::Workload workload;
    *workload.mutable_task() = ToProto(task);
    *workload.mutable_anchor() = small.kernel = plain.kernel();
    small.workload = shelf_.Put(workload);
  }
  return TestLease(*small.workload, small.kernel, nonce);
}

}  // namespace landrace
