#include "workers/sandbox/syscall_filter.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <linux/sockios.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <initializer_list>
#include <vector>

namespace landrace {
namespace {

class SyscallFilter {
 public:
  SyscallFilter() : context_(seccomp_init(SCMP_ACT_ALLOW)) {}
  SyscallFilter(const SyscallFilter&) = delete;
  ~SyscallFilter() { seccomp_release(context_); }

  // The call gives this errno when all of the conditions hold.
  void Fail(int call, int error, const std::vector<scmp_arg_cmp>& conditions = {}) {
    // A negative number is a call that this architecture lacks.
    whole_ &= call < 0 || seccomp_rule_add_array(context_, SCMP_ACT_ERRNO(error), call,
                                                 conditions.size(), conditions.data()) == 0;
  }
  void Fail(std::initializer_list<const char*> calls, int error = EPERM,
            const std::vector<scmp_arg_cmp>& conditions = {}) {
    for (const char* call : calls) Fail(seccomp_syscall_resolve_name(call), error, conditions);
  }

  bool Load() { return whole_ && seccomp_load(context_) == 0; }

 private:
  scmp_filter_ctx context_;
  bool whole_ = true;
};

scmp_arg_cmp ArgumentIsNot(unsigned position, uint64_t value) {
  return {.arg = position, .op = SCMP_CMP_NE, .datum_a = value};
}

// The kernel ignores the upper half of an int, so a filter must too.
scmp_arg_cmp ArgumentIs(unsigned position, uint64_t value, uint64_t mask = 0xffffffff) {
  return {.arg = position, .op = SCMP_CMP_MASKED_EQ, .datum_a = mask, .datum_b = value};
}

void FilterKernelServices(SyscallFilter& filter) {
  filter.Fail({"add_key", "request_key", "keyctl", "bpf", "userfaultfd", "open_by_handle_at",
               "mount", "umount2", "pivot_root", "chroot", "open_tree", "move_mount", "fsopen",
               "fspick", "mount_setattr", "setns", "unshare", "syslog"});
  filter.Fail({"clone"}, EPERM, {ArgumentIs(0, CLONE_NEWUSER, CLONE_NEWUSER)});
  // These hide their arguments from a filter, and libraries fall back on older calls.
  filter.Fail({"io_uring_setup", "clone3", "openat2"}, ENOSYS);
  filter.Fail({"ioctl"}, EPERM, {ArgumentIs(1, TIOCSTI)});
}

// CUDA does not start unless it can listen on a unix socket.
void FilterSockets(SyscallFilter& filter) {
  constexpr uint64_t kTypeMask = 0xf;
  filter.Fail({"socket", "socketpair"}, EAFNOSUPPORT, {ArgumentIsNot(0, AF_UNIX)});
  // A datagram can be sent to any address without connecting.
  for (const int type : {SOCK_DGRAM, SOCK_RAW}) {
    filter.Fail({"socket", "socketpair"}, EACCES, {ArgumentIs(1, type, kTypeMask)});
  }
  // As if nothing were there, which CUDA expects when it looks for an MPS server.
  filter.Fail({"connect"}, ENOENT);
}

void FilterOtherProcesses(SyscallFilter& filter, const proto::Guards& guards) {
  filter.Fail({"ptrace", "process_vm_readv", "process_vm_writev", "process_madvise", "kcmp",
               "pidfd_getfd", "pidfd_send_signal", "perf_event_open", "tkill"});
  filter.Fail({"kill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo"}, EPERM,
              {ArgumentIsNot(0, getpid())});
  // A descriptor's owner gets signals from it.
  for (const int command : {F_SETOWN, F_SETOWN_EX}) {
    filter.Fail({"fcntl"}, EPERM, {ArgumentIs(1, command)});
  }
  for (const int request : {FIOSETOWN, SIOCSPGRP}) {
    filter.Fail({"ioctl"}, EPERM, {ArgumentIs(1, request)});
  }
  filter.Fail({"prlimit64"}, EPERM, {ArgumentIsNot(0, 0)});
  // One signal to the process group then ends all, however fast they fork.
  filter.Fail({"setsid", "setpgid"});
  if (!guards.namespaces()) {
    filter.Fail({"shmget", "shmat", "shmctl", "semget", "semop", "semtimedop", "semctl", "msgget",
                 "msgsnd", "msgrcv", "msgctl", "mq_open", "mq_unlink"});
  }
}

// Landlock does not guard these.
void FilterFileAttributes(SyscallFilter& filter, const proto::Guards& guards) {
  // Newer than libseccomp, and the same on every architecture.
  constexpr int kFchmodat2 = 452;
  constexpr int kSetxattrat = 463;
  constexpr int kRemovexattrat = 466;
  constexpr int kFileSetattr = 469;
  constexpr int kLandlockWithTruncate = 3;
  // They do nothing, without failing: linkers and caches make them on their own files.
  filter.Fail({"chmod", "fchmod", "fchmodat", "utime", "utimes", "futimesat", "utimensat"}, 0);
  filter.Fail({"chown", "fchown", "lchown", "fchownat", "setxattr", "lsetxattr", "fsetxattr",
               "removexattr", "lremovexattr", "fremovexattr", "truncate"});
  for (const int call : {kFchmodat2, kSetxattrat, kRemovexattrat, kFileSetattr}) {
    filter.Fail(call, ENOSYS);
  }
  for (const uint64_t request : {FS_IOC_SETFLAGS, FS_IOC_FSSETXATTR}) {
    filter.Fail({"ioctl"}, EPERM, {ArgumentIs(1, request)});
  }
  if (guards.landlock_abi() < kLandlockWithTruncate) {
    filter.Fail({"open"}, EACCES, {ArgumentIs(1, O_RDONLY | O_TRUNC, O_ACCMODE | O_TRUNC)});
    filter.Fail({"openat"}, EACCES, {ArgumentIs(2, O_RDONLY | O_TRUNC, O_ACCMODE | O_TRUNC)});
  }
}

}  // namespace

bool FilterSystemCalls(const proto::Confinement& confinement, const proto::Guards& guards) {
  SyscallFilter filter;
  FilterKernelServices(filter);
  if (!confinement.tool()) {
    FilterSockets(filter);
    FilterOtherProcesses(filter, guards);
    FilterFileAttributes(filter, guards);
  } else if (!guards.namespaces()) {
    for (const int family : {AF_INET, AF_INET6, AF_PACKET, AF_VSOCK}) {
      filter.Fail({"socket"}, EAFNOSUPPORT, {ArgumentIs(0, family)});
    }
  }
  return filter.Load();
}

}  // namespace landrace
