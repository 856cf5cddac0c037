// A process in the sandbox, seen from the worker. Its warden (warden.h) does the confining.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "workers/sandbox/descriptor.h"
#include "workers/sandbox/policy.h"
#include "workers/sandbox/scratch.h"

namespace landrace {

class ConfinedProcess {
 public:
  // It runs in `scratch`, and finds `passed` as its descriptors 3 and 4. Errors are Unavailable.
  static absl::StatusOr<std::unique_ptr<ConfinedProcess>> Start(std::unique_ptr<Scratch> scratch,
                                                                const SandboxOptions& options,
                                                                const std::vector<int>& passed);
  // Returns once the process, all that it has started, and its scratch folder are gone.
  ~ConfinedProcess();

  const proto::Guards& guards() const { return guards_; }
  const SandboxPolicy& policy() const { return policy_; }
  const std::filesystem::path& scratch() const { return scratch_->path(); }

  void SetPaused(bool paused) const;  // Safe from any thread.
  // Null if it is still running after this time.
  const proto::WardenReport* AwaitEnd(double seconds);

  // The end of its standard error, and of a command's standard output, as one printable line.
  std::string EndOfLog() const;
  void ClearLog() const;

 private:
  ConfinedProcess() = default;
  absl::Status StartWarden(const std::vector<int>& passed);

  std::unique_ptr<Scratch> scratch_;
  SandboxPolicy policy_;
  Descriptor log_;
  Descriptor socket_;
  pid_t warden_ = 0;
  proto::Guards guards_;
  std::optional<proto::WardenReport> end_;
};

// "died of signal 11 (Segmentation fault)", "used more than 8.0 GiB of memory"
std::string EndingText(const proto::WardenReport& end);

}  // namespace landrace
