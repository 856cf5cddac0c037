#include "workers/probe.h"

#include <fmt/format.h>

#include "workers/sandbox/host_paths.h"

namespace landrace {
namespace {

absl::StatusOr<proto::TargetFacts> ProbeOnce(RunnerProcess& process, proto::Target target,
                                             const ShouldStop& stop) {
  constexpr double kProbeSeconds = 120;
  proto::RunnerRequest request;
  request.set_probe(target);
  const auto reply = process.Call(request, kProbeSeconds, stop);
  if (reply.ok()) return reply->facts();
  if (absl::IsUnavailable(reply.status()) || absl::IsCancelled(reply.status())) {
    return reply.status();
  }
  proto::TargetFacts facts;
  facts.set_target(target);
  facts.set_problem(std::string(reply.status().message()));
  return facts;
}

int DeviceWorth(const proto::TargetFacts& facts) {
  if (!facts.has_device()) return 0;
  return facts.device().is_cpu() ? 1 : 2;
}

}  // namespace

absl::StatusOr<proto::TargetFacts> ProbeTarget(RunnerProcess& process, proto::Target target,
                                               const ShouldStop& stop) {
  LR_ASSIGN_OR_RETURN(proto::TargetFacts facts, ProbeOnce(process, target, stop));
  const int best_possible = HostHasGpuDriver() ? 2 : target == proto::TARGET_OPENCL ? 1 : 0;
  if (DeviceWorth(facts) >= best_possible) return facts;

  // A probe runs no kernel, so it is safe outside.
  RunnerProcess unconfined({.off = true});
  LR_ASSIGN_OR_RETURN(const proto::TargetFacts outside, ProbeOnce(unconfined, target, stop));
  if (DeviceWorth(outside) <= DeviceWorth(facts)) return facts;
  unconfined.End();
  // On its first use a driver may load a kernel module and make device nodes, as it now has.
  // Failing that, the namespaces go: other layers guard the same, or else there is a warning.
  for (const bool no_namespaces : {false, true}) {
    process.End();
    process.options().no_namespaces = no_namespaces;
    LR_ASSIGN_OR_RETURN(facts, ProbeOnce(process, target, stop));
    if (DeviceWorth(facts) >= DeviceWorth(outside)) return facts;
  }
  facts.set_problem(fmt::format(
      "{} works only outside the sandbox ({}); {}", outside.device().name(),
      facts.has_device() ? "inside, it is not listed" : facts.problem(), kSandboxEscape));
  facts.clear_device();
  return facts;
}

bool BlamesSandbox(const proto::TargetFacts& facts) {
  return facts.problem().ends_with(kSandboxEscape);
}

}  // namespace landrace
