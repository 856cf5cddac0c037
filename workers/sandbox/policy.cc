#include "workers/sandbox/policy.h"

#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <set>

#include "workers/sandbox/host_paths.h"
#include "workers/sandbox/pocl_cache.h"
#include "workers/sandbox/scratch.h"

namespace landrace {
namespace {

using SandboxWords = std::set<std::string>;

absl::StatusOr<SandboxWords> ReadSandboxWords() {
  const SandboxWords known = {"on",          "off",        "no-namespaces",
                              "no-landlock", "no-seccomp", "trust-cache"};
  SandboxWords words;
  for (const std::string& word : ListIn("LANDRACE_SANDBOX", ',')) {
    if (!known.contains(word)) {
      return absl::UnavailableError(fmt::format("LANDRACE_SANDBOX has `{}`; it takes a list of: {}",
                                                word, fmt::join(known, ", ")));
    }
    words.insert(word);
  }
  return words;
}

bool MakeCacheFolder(const std::filesystem::path& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  return std::filesystem::is_directory(folder, error);
}

void AllowPaths(const SandboxOptions& options, proto::Confinement& confinement) {
  for (const std::filesystem::path& path : ReadablePaths()) confinement.add_readable(path);
  if (!options.command.empty()) {
    for (const auto& path : ToolPaths(options.command[0])) confinement.add_readable(path);
  }
  for (const char* node : {"/dev/null", "/dev/zero", "/dev/random", "/dev/urandom"}) {
    confinement.add_writable(node);
  }
  for (const std::filesystem::path& node : GpuNodes()) confinement.add_writable(node);
  if (options.tool) confinement.add_writable("/dev/shm");
}

void PlaceCaches(const SandboxOptions& options, const std::filesystem::path& scratch,
                 SandboxPolicy& policy) {
  policy.pocl_cache = scratch / "pocl";
  policy.environment["POCL_CACHE_DIR"] = policy.pocl_cache;
  if (const std::filesystem::path store = PoclStore(); MakeCacheFolder(store)) {
    policy.pocl_store = store;
    policy.environment[kPoclStoreVariable] = store;
    policy.confinement.add_readable(store);
  }
  policy.environment["CUDA_CACHE_PATH"] = scratch / "cuda";
  const std::filesystem::path caches = UserCacheFolder();
  const std::filesystem::path shared = caches / "landrace-drivers";
  if (options.driver_caches && !caches.empty() && MakeCacheFolder(shared)) {
    policy.environment["CUDA_CACHE_PATH"] = shared / "cuda";
    policy.environment["XDG_CACHE_HOME"] = shared;
    policy.confinement.add_writable(shared);
  }
}

}  // namespace

int64_t HostMemoryBytes() { return int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE); }

absl::StatusOr<SandboxPolicy> PolicyFor(const SandboxOptions& options,
                                        const std::filesystem::path& scratch) {
  constexpr int kMostProcesses = 32;
  LR_ASSIGN_OR_RETURN(const SandboxWords words, ReadSandboxWords());
  SandboxPolicy policy{.environment = WholeEnvironment()};
  proto::Confinement& confinement = policy.confinement;
  *confinement.mutable_command() = {options.command.begin(), options.command.end()};
  confinement.set_scratch(scratch);
  confinement.set_tool(options.tool);
  confinement.set_keeps_privileges(true);
  confinement.set_memory_bytes(options.memory_bytes > 0 ? options.memory_bytes
                                                        : HostMemoryBytes() / 10 * 9);
  policy.environment["TMPDIR"] = scratch;
  if (options.off || words.contains("off")) return policy;

  confinement.set_namespaces(!options.no_namespaces && !words.contains("no-namespaces"));
  confinement.set_landlock(!words.contains("no-landlock"));
  confinement.set_seccomp(!words.contains("no-seccomp"));
  confinement.set_keeps_privileges(options.keeps_privileges);
  confinement.set_scratch_bytes(options.scratch_bytes);
  confinement.set_processes(kMostProcesses);
  AllowPaths(options, confinement);
  policy.environment = WithoutSecrets(policy.environment);
  policy.environment["HOME"] = policy.environment["TMPDIR"] = scratch;
  PlaceCaches(options, scratch, policy);
  policy.trusts_pocl_cache = words.contains("trust-cache");
  return policy;
}

std::string GuardsText(const proto::Guards& guards) {
  std::vector<std::string> parts;
  if (guards.namespaces()) {
    parts.push_back(
        fmt::format("namespaces (mount, network, IPC{})", guards.pid_namespace() ? ", PID" : ""));
  }
  if (guards.private_root()) parts.emplace_back("a private root");
  if (guards.landlock_abi() > 0) parts.push_back(fmt::format("Landlock {}", guards.landlock_abi()));
  if (guards.seccomp()) parts.emplace_back("seccomp");
  return parts.empty() ? "none" : fmt::format("{}", fmt::join(parts, ", "));
}

std::string SandboxWarning(const proto::Guards& guards) {
  constexpr int kLandlockWithScopes = 6;
  const bool landlock = guards.landlock_abi() > 0;
  std::vector<std::string_view> open;
  if (!landlock && !guards.private_root()) open.emplace_back("read and write your files");
  if (!guards.seccomp() && !guards.private_root()) {
    open.emplace_back(guards.namespaces() ? "connect to unix sockets" : "use the network");
    if (landlock) open.emplace_back("change your files' modes");
  }
  if (!landlock && !guards.pid_namespace()) open.emplace_back("read other processes' memory");
  if (!guards.seccomp() && !guards.pid_namespace() && guards.landlock_abi() < kLandlockWithScopes) {
    open.emplace_back("signal other processes");
  }
  if (open.empty()) return "";
  const std::vector<std::string> words = ListIn("LANDRACE_SANDBOX", ',');
  return fmt::format(
      "the sandbox is not whole {} (guards: {}), so a hostile kernel on a CPU device could {}",
      words.empty() ? "on this host"
                    : fmt::format("with LANDRACE_SANDBOX={}", fmt::join(words, ",")),
      GuardsText(guards), fmt::join(open, ", "));
}

}  // namespace landrace
