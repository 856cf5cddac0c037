#include "workers/sandbox/namespaces.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/syscall.h>

#include <csignal>
#include <fstream>

#include "workers/sandbox/descriptor.h"
#include "workers/sandbox/private_root.h"

namespace landrace {
namespace {

bool WriteProcFile(const char* file, const std::string& text) {
  return (std::ofstream(file) << text << std::flush).good();
}

bool KeepOwnIds(const NamespacePlan& plan) {
  WriteProcFile("/proc/self/setgroups", "deny");
  return WriteProcFile("/proc/self/uid_map", fmt::format("{0} {0} 1", plan.uid)) &&
         WriteProcFile("/proc/self/gid_map", fmt::format("{0} {0} 1", plan.gid));
}

// Drivers look their own threads up in /proc, so it must be that of the new namespace.
bool MountOwnProc() {
  // A container's runtime covers this with a view of the container's own GPUs.
  constexpr const char* kDriver = "/proc/driver/nvidia";
  const Descriptor driver(open(kDriver, O_PATH | O_CLOEXEC));
  if (mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, nullptr) != 0) return false;
  if (driver) {
    mount(fmt::format("/proc/self/fd/{}", driver.get()).c_str(), kDriver, nullptr, MS_BIND | MS_REC,
          nullptr);
  }
  return true;
}

}  // namespace

NamespacePlan FirstNamespacePlan(const proto::Confinement& confinement, bool private_root) {
  if (!confinement.namespaces()) return {};
  return {.namespaces = true,
          .pid = true,
          .private_root = private_root,
          .uid = geteuid(),
          .gid = getegid()};
}

NamespacePlan NextNamespacePlan(NamespacePlan plan, NamespaceStep failed,
                                const proto::Confinement& confinement) {
  if (failed == NamespaceStep::kProc) {
    plan.pid = false;
  } else if (failed == NamespaceStep::kRoot) {
    plan.private_root = false;
  } else if (!plan.user && !confinement.keeps_privileges()) {
    plan.user = true;
  } else {
    return {};
  }
  return plan;
}

proto::Guards GuardsOf(const NamespacePlan& plan) {
  proto::Guards guards;
  guards.set_namespaces(plan.namespaces);
  guards.set_pid_namespace(plan.pid);
  guards.set_private_root(plan.private_root);
  return guards;
}

pid_t ForkIntoNamespaces(const NamespacePlan& plan) {
  if (!plan.namespaces) return fork();
  const int64_t flags = CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC | (plan.pid ? CLONE_NEWPID : 0) |
                        (plan.user ? CLONE_NEWUSER : 0) | SIGCHLD;
  return static_cast<pid_t>(syscall(SYS_clone, flags, nullptr, nullptr, nullptr, nullptr));
}

NamespaceStep SetUpNamespaces(const NamespacePlan& plan, const proto::Confinement& confinement) {
  if (!plan.namespaces) return NamespaceStep::kNone;
  if (plan.user && !KeepOwnIds(plan)) return NamespaceStep::kEnter;
  // No mount made here reaches the host, and the host's automounts still arrive.
  if (mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr) != 0) return NamespaceStep::kEnter;
  if (plan.pid && !MountOwnProc()) return NamespaceStep::kProc;
  // The tools name what they put there by process ids, which repeat between namespaces.
  if (confinement.tool()) mount("tmpfs", "/dev/shm", "tmpfs", MS_NOSUID | MS_NODEV, nullptr);
  if (plan.private_root && !EnterPrivateRoot(confinement)) return NamespaceStep::kRoot;
  return NamespaceStep::kNone;
}

}  // namespace landrace
