// What each kind of child process is allowed, and what to say when the host cannot enforce it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "proto/runner.pb.h"
#include "task/status.h"
#include "workers/sandbox/environment.h"

namespace landrace {

struct SandboxOptions {
  std::vector<std::string> command;  // Empty for the runner. Its program is given by its path.
  int64_t memory_bytes = 0;          // With 0, most of the host's.
  int64_t scratch_bytes = int64_t{1} << 30;
  // Lets it share drivers' caches with others. Only for a device whose kernels are not host code.
  bool driver_caches = false;
  bool tool = false;  // The command is compute-sanitizer or ncu, and the kernels are CUDA's.
  bool keeps_privileges = false;
  bool no_namespaces = false;  // For a driver that cannot work in them.
  bool off = false;            // As with LANDRACE_SANDBOX=off.
};

struct SandboxPolicy {
  proto::Confinement confinement;
  Environment environment;
  std::filesystem::path pocl_cache;  // Both empty if PoCL uses the user's cache as it is.
  std::filesystem::path pocl_store;
  bool trusts_pocl_cache = false;  // Even after a kernel has run.
};

// Unavailable if LANDRACE_SANDBOX has a word that is not known.
absl::StatusOr<SandboxPolicy> PolicyFor(const SandboxOptions& options,
                                        const std::filesystem::path& scratch);

int64_t HostMemoryBytes();

// "namespaces (mount, network, IPC, PID), Landlock 7, seccomp", or "none".
std::string GuardsText(const proto::Guards& guards);
// What a kernel can still do under these guards, as a sentence; empty if all are in force.
std::string SandboxWarning(const proto::Guards& guards);

// To put after a failure that the sandbox may have caused.
constexpr std::string_view kSandboxEscape =
    "name the driver's folders in LANDRACE_SANDBOX_READ, or set LANDRACE_SANDBOX=off";

}  // namespace landrace
