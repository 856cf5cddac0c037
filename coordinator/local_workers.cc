#include "coordinator/local_workers.h"

#include <fmt/format.h>
#include <sys/wait.h>

#include <utility>

namespace landrace {
namespace {

constexpr int kRestartsPerWorker = 3;

}  // namespace

LocalWorkers::LocalWorkers(std::vector<WorkerLaunch> launches)
    : launches_(std::move(launches)), processes_(launches_.size()) {}

LocalWorkers::~LocalWorkers() { EndWorkers(processes_, std::chrono::seconds(3)); }

absl::Status LocalWorkers::Tend(uint64_t progress) {
  if (std::exchange(progress_, progress) != progress) fruitless_ends_ = 0;
  for (size_t k = 0; k < processes_.size(); ++k) {
    if (processes_[k] != 0) {
      int status = 0;
      if (waitpid(processes_[k], &status, WNOHANG) == 0) continue;
      processes_[k] = 0;
      if (++fruitless_ends_ > kRestartsPerWorker * static_cast<int>(processes_.size())) {
        return absl::UnavailableError(
            fmt::format("the local worker ended {} times without a result, last with {}; "
                        "`landrace doctor` checks the device",
                        fruitless_ends_, HowItEnded(status)));
      }
    }
    LR_ASSIGN_OR_RETURN(processes_[k], SpawnWorker(launches_[k]));
  }
  return absl::OkStatus();
}

}  // namespace landrace
