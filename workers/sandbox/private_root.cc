#include "workers/sandbox/private_root.h"

#include <mntent.h>
#include <sys/mount.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <set>
#include <vector>

namespace landrace {
namespace {

bool IsBeneath(const std::filesystem::path& path, const std::filesystem::path& folder) {
  return (path / "").string().starts_with((folder / "").string());
}

class PrivateRoot {
 public:
  explicit PrivateRoot(std::filesystem::path root) : root_(std::move(root)) {}

  // Makes the folders and links on the way to `path`, and a place to mount it. Gives its real path,
  // or none if it does not exist. All of these calls come before any mount.
  std::filesystem::path MakeWayTo(const std::filesystem::path& path) const {
    std::error_code error;
    if (!std::filesystem::exists(path, error)) return {};
    std::filesystem::path here = "/";
    for (const std::filesystem::path& part : path.relative_path()) {
      std::filesystem::create_directories(Inside(here), error);
      const std::filesystem::path target = std::filesystem::read_symlink(here / part, error);
      if (!error) {
        std::filesystem::create_symlink(target, Inside(here) / part, error);
        MakeWayTo(here / target);
      }
      here = std::filesystem::canonical(here / part, error);
    }
    if (std::filesystem::is_directory(here, error)) {
      std::filesystem::create_directories(Inside(here), error);
    } else {
      std::ofstream(Inside(here)).close();
    }
    return here;
  }

  bool Mount(const std::set<std::filesystem::path>& paths, bool recursive = true) const {
    std::filesystem::path last;
    for (const std::filesystem::path& path : paths) {
      if (path.empty() || (!last.empty() && IsBeneath(path, last))) continue;
      last = path;
      const auto flags = MS_BIND | (recursive ? MS_REC : 0);
      if (mount(path.c_str(), Inside(path).c_str(), nullptr, flags, nullptr) != 0) return false;
    }
    return true;
  }

  // All that is mounted so far, but /proc itself, where CUDA names its threads.
  bool MakeReadOnly() const {
    FILE* table = setmntent("/proc/self/mounts", "r");
    if (table == nullptr) return false;
    std::set<std::filesystem::path> mounts;
    while (const mntent* entry = getmntent(table)) mounts.insert(entry->mnt_dir);
    endmntent(table);
    for (const std::filesystem::path& point : mounts) {
      struct statvfs volume {};
      if (!IsBeneath(point, root_) || point == Inside("/proc")) continue;
      if (statvfs(point.c_str(), &volume) != 0 || (volume.f_flag & ST_RDONLY) != 0) continue;
      // A user namespace may not drop these, whose ST_ and MS_ values are the same.
      const auto kept = volume.f_flag & (ST_NOSUID | ST_NODEV | ST_NOEXEC);
      if (mount(nullptr, point.c_str(), nullptr, MS_REMOUNT | MS_BIND | MS_RDONLY | kept,
                nullptr) != 0) {
        return false;
      }
    }
    return mounts.contains(root_);
  }

 private:
  std::filesystem::path Inside(const std::filesystem::path& path) const {
    return root_ / path.relative_path();
  }

  std::filesystem::path root_;
};

}  // namespace

bool EnterPrivateRoot(const proto::Confinement& confinement) {
  const std::filesystem::path place = std::filesystem::path(confinement.scratch()) / ".root";
  std::error_code error;
  std::filesystem::create_directory(place, error);
  if (mount("tmpfs", place.c_str(), "tmpfs", MS_NOSUID | MS_NODEV, "mode=755") != 0) return false;
  const PrivateRoot root(place);
  std::set<std::filesystem::path> readable;
  std::set<std::filesystem::path> writable;
  for (const std::string& path : confinement.readable()) readable.insert(root.MakeWayTo(path));
  for (const std::string& path : confinement.writable()) writable.insert(root.MakeWayTo(path));
  const std::filesystem::path scratch = root.MakeWayTo(confinement.scratch());
  // Root can write these without any capability.
  std::set<std::filesystem::path> settings;
  for (const char* path : {"/proc/sys", "/proc/sysrq-trigger", "/proc/irq", "/proc/bus"}) {
    if (geteuid() == 0 && std::filesystem::exists(path, error)) settings.insert(path);
  }
  return root.Mount(readable) && root.Mount(settings) && root.MakeReadOnly() &&
         root.Mount(writable) && root.Mount({scratch}, /*recursive=*/false) &&
         chdir(place.c_str()) == 0 && syscall(SYS_pivot_root, ".", ".") == 0 &&
         umount2(".", MNT_DETACH) == 0 && chdir("/") == 0;
}

}  // namespace landrace
