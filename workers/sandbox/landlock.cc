#include "workers/sandbox/landlock.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cstdint>

#include "workers/sandbox/descriptor.h"

namespace landrace {
namespace {

// These are newer than the headers of the systems that build this.
struct LandlockRuleset {
  uint64_t files = 0;
  uint64_t network = 0;
  uint64_t scopes = 0;
};
constexpr uint64_t kRightsOfFirstAbi = (1 << 13) - 1;
constexpr uint64_t kRightToRefer = 1 << 13;
constexpr uint64_t kRightToTruncate = 1 << 14;
constexpr uint64_t kRightToControlDevice = 1 << 15;
constexpr uint64_t kBindAndConnectTcp = 3;
constexpr uint64_t kAbstractSocketsAndSignals = 3;

constexpr uint64_t kRightsToRead =
    LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR | LANDLOCK_ACCESS_FS_EXECUTE;
constexpr uint64_t kRightsToWrite = LANDLOCK_ACCESS_FS_WRITE_FILE | kRightToTruncate;
constexpr uint64_t kRightsOfDevices = kRightsToRead | kRightsToWrite | kRightToControlDevice;
constexpr uint64_t kRightsOfOwnFolder =
    ~uint64_t{LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_BLOCK};

LandlockRuleset RulesetOfAbi(int abi) {
  return {.files = kRightsOfFirstAbi | (abi >= 2 ? kRightToRefer : 0) |
                   (abi >= 3 ? kRightToTruncate : 0) | (abi >= 5 ? kRightToControlDevice : 0),
          .network = abi >= 4 ? kBindAndConnectTcp : 0,
          .scopes = abi >= 6 ? kAbstractSocketsAndSignals : 0};
}

// A path that cannot be opened stays closed.
Descriptor GrantWithLandlock(int ruleset, const std::string& path, uint64_t rights) {
  Descriptor file(open(path.c_str(), O_PATH | O_CLOEXEC));
  struct stat facts {};
  if (!file || fstat(file.get(), &facts) != 0) return file;
  if (!S_ISDIR(facts.st_mode)) rights &= kRightsOfDevices & ~LANDLOCK_ACCESS_FS_READ_DIR;
  const landlock_path_beneath_attr rule{.allowed_access = rights, .parent_fd = file.get()};
  syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
  return file;
}

}  // namespace

int LandlockAbi() {
  const auto abi =
      syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION);
  return std::max(static_cast<int>(abi), 0);
}

int RestrictWithLandlock(const proto::Confinement& confinement) {
  const int abi = LandlockAbi();
  if (abi == 0) return 0;
  const LandlockRuleset handled = RulesetOfAbi(abi);
  const Descriptor ruleset(
      static_cast<int>(syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0)));
  if (!ruleset) return 0;
  const auto grant = [&](const std::string& path, uint64_t rights) {
    return GrantWithLandlock(ruleset.get(), path, rights & handled.files);
  };
  for (const std::string& path : confinement.readable()) grant(path, kRightsToRead);
  for (const std::string& path : confinement.writable()) {
    const bool nodes = path.starts_with("/dev/") && !path.starts_with("/dev/shm");
    grant(path, nodes ? kRightsOfDevices : kRightsOfOwnFolder);
  }
  grant(confinement.scratch(), kRightsOfOwnFolder);
  // CUDA does not start unless it can name its threads. The folder stays open, or /proc would make
  // it anew, without the rule. Under a tool, CUDA runs in a process that does not exist yet.
  grant(confinement.tool() ? "/proc" : "/proc/self/task", kRightsToWrite).Release();
  return syscall(SYS_landlock_restrict_self, ruleset.get(), 0) == 0 ? abi : 0;
}

}  // namespace landrace
