#include "workers/sandbox/inmate.h"

#include <fmt/format.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <csignal>
#include <cstring>
#include <fstream>
#include <vector>

#include "workers/sandbox/channel.h"
#include "workers/sandbox/landlock.h"
#include "workers/sandbox/syscall_filter.h"

namespace landrace {
namespace {

template <typename Resource>
void LowerLimit(Resource resource, rlim_t most) {
  rlimit limit{};
  getrlimit(resource, &limit);
  limit = {std::min(limit.rlim_cur, most), std::min(limit.rlim_max, most)};
  setrlimit(resource, &limit);
}

// The limit counts all of the user's threads, so it leaves room for other runners' too. It only
// slows a fork bomb until the warden sees it.
void LimitThreads() {
  std::string before_slash;
  rlim_t on_host = 0;
  std::ifstream load("/proc/loadavg");
  if (std::getline(load, before_slash, '/') >> on_host && on_host > 0) {
    LowerLimit(RLIMIT_NPROC, on_host + 8192 + 64 * sysconf(_SC_NPROCESSORS_CONF));
  }
}

void SetInmateLimits(const proto::Confinement& confinement) {
  LowerLimit(RLIMIT_CORE, 0);
  if (confinement.scratch_bytes() > 0) LowerLimit(RLIMIT_FSIZE, confinement.scratch_bytes());
  if (confinement.processes() > 0) LimitThreads();
  // Should the host or its cgroup run out of memory first, this process is the one to go.
  std::ofstream("/proc/self/oom_score_adj") << 1000;
}

// Root may go on reading other users' files, such as a toolkit, if the files are guarded.
void DropCapabilities(bool files_guarded) {
  const uint32_t kept = files_guarded && geteuid() == 0 ? 1U << CAP_DAC_READ_SEARCH : 0;
  for (int capability = 0; prctl(PR_CAPBSET_READ, capability) >= 0; ++capability) {
    if (capability != CAP_DAC_READ_SEARCH || kept == 0) prctl(PR_CAPBSET_DROP, capability);
  }
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, 2> sets{};
  syscall(SYS_capget, &header, sets.data());
  const uint32_t left = sets[0].permitted & kept;
  sets = {{{.effective = left, .permitted = left}, {}}};
  syscall(SYS_capset, &header, sets.data());
}

[[noreturn]] void FailInmate(const std::string& action) {
  fmt::print(stderr, "cannot {}: {}\n", action, std::strerror(errno));
  _exit(127);
}

[[noreturn]] void ExecuteInmateCommand(std::vector<std::string> command) {
  std::vector<char*> arguments;
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  execv(arguments[0], arguments.data());
  FailInmate("run " + command[0]);
}

}  // namespace

void BecomeInmate(const proto::Confinement& confinement, proto::Guards guards, Descriptor socket) {
  if (chdir(confinement.scratch().c_str()) != 0) FailInmate("enter " + confinement.scratch());
  SetInmateLimits(confinement);
  if (confinement.landlock() || confinement.seccomp() || guards.namespaces()) {
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  }
  if (confinement.landlock()) guards.set_landlock_abi(RestrictWithLandlock(confinement));
  if (confinement.seccomp()) guards.set_seccomp(FilterSystemCalls(confinement, guards));
  if (!confinement.keeps_privileges()) {
    // That capability also opens any file by its handle, which only seccomp stops.
    DropCapabilities(guards.seccomp() && (guards.landlock_abi() > 0 || guards.private_root()));
  }
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);

  proto::WardenReport report;
  *report.mutable_guards() = std::move(guards);
  if (!SendMessage(socket.get(), report)) _exit(1);
  if (confinement.command().empty()) return;
  ExecuteInmateCommand({confinement.command().begin(), confinement.command().end()});
}

}  // namespace landrace
