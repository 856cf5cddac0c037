#include "cli/venue/staff.h"

#include <unistd.h>

#include <cstdlib>

#include "cli/flags/flag_values.h"
#include "cli/shell/words.h"
#include "emitters/calls/llm_link.h"

namespace landrace {

absl::StatusOr<DispatchRules> ReadDispatchRules() {
  constexpr const char* kVariable = "LANDRACE_LEASE_SECONDS";
  DispatchRules rules{.tell = Tell};
  if (const char* text = std::getenv(kVariable)) {
    LR_ASSIGN_OR_RETURN(rules.lease_seconds, ReadDuration(kVariable, text));
  }
  return rules;
}

std::vector<std::string> GpusForLocalWorkers(int count, proto::Target target) {
  return count > 1 ? SeveralGpus(target) : std::vector<std::string>();
}

std::vector<WorkerLaunch> LocalWorkerLaunches(const Server& server, int count, proto::Target target,
                                              const std::vector<std::string>& gpus,
                                              const proto::LlmSettings& llm) {
  std::vector<WorkerLaunch> launches(count);
  for (size_t k = 0; k < launches.size(); ++k) {
    launches[k].command = {std::filesystem::read_symlink("/proc/self/exe"),
                           "worker",
                           "--connect",
                           server.local_address(),
                           "--target",
                           TargetWord(target),
                           "--parent",
                           std::to_string(getpid())};
    if (!gpus.empty()) launches[k].gpu = gpus[k % gpus.size()];
    launches[k].hidden = KeyVariables(llm);
  }
  return launches;
}

}  // namespace landrace
