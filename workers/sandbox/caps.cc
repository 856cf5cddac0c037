#include "workers/sandbox/caps.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>

namespace landrace {
namespace {

// The entries of a folder of /proc that are numbers.
std::vector<pid_t> NumbersIn(const std::string& folder) {
  std::vector<pid_t> numbers;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error);
       entry != std::filesystem::directory_iterator(); entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (name[0] >= '0' && name[0] <= '9') numbers.push_back(std::stoi(name));
  }
  return numbers;
}

pid_t ParentOf(pid_t process) {
  std::string line;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", process)), line, '\0');
  std::istringstream fields(line.substr(line.rfind(')') + 1));
  char state = 0;
  pid_t parent = 0;
  fields >> state >> parent;
  return parent;
}

// It stops counting soon after `most`.
std::vector<pid_t> OwnDescendants(size_t most) {
  std::vector<pid_t> found = ChildrenOf(getpid());
  for (size_t k = 0; k < found.size() && found.size() <= most; ++k) {
    for (const pid_t child : ChildrenOf(found[k])) found.push_back(child);
  }
  return found;
}

int64_t ResidentBytes(pid_t process) {
  int64_t size = 0;
  int64_t resident = 0;
  std::ifstream(fmt::format("/proc/{}/statm", process)) >> size >> resident;
  return resident * sysconf(_SC_PAGESIZE);
}

// Of the files in the folder, and those with no name that the processes hold open. Each counts for
// at least 16 KiB, which bounds their number too.
bool WroteMoreThan(int64_t most, const std::string& folder, const std::vector<pid_t>& processes) {
  constexpr int64_t kLeastBytes = int64_t{16} << 10;
  std::set<std::pair<dev_t, ino_t>> seen;
  int64_t bytes = 0;
  const auto count = [&](const struct stat& file) {
    if (seen.emplace(file.st_dev, file.st_ino).second) {
      bytes += std::max<int64_t>(file.st_blocks * 512, kLeastBytes);
    }
  };
  struct stat file {};
  std::error_code error;
  for (std::filesystem::recursive_directory_iterator entry(
           folder, std::filesystem::directory_options::skip_permission_denied, error);
       entry != std::filesystem::recursive_directory_iterator() && bytes <= most;
       entry.increment(error)) {
    if (lstat(entry->path().c_str(), &file) == 0) count(file);
  }
  for (const pid_t process : processes) {
    const std::string descriptors = fmt::format("/proc/{}/fd", process);
    for (const int number : NumbersIn(descriptors)) {
      const bool found = stat(fmt::format("{}/{}", descriptors, number).c_str(), &file) == 0;
      if (found && S_ISREG(file.st_mode) && file.st_nlink == 0) count(file);
    }
  }
  return bytes > most;
}

std::string CapText(int64_t bytes) {
  return bytes < (int64_t{1} << 30)
             ? fmt::format("{} MiB", bytes >> 20)
             : fmt::format("{:.1f} GiB", static_cast<double>(bytes) / (1 << 30));
}

}  // namespace

std::vector<pid_t> ChildrenOf(pid_t parent) {
  std::error_code error;
  // The numbers in another namespace's /proc would name the wrong processes.
  static const bool usable =
      std::filesystem::read_symlink("/proc/self", error) == std::to_string(getpid());
  static const bool listed =
      std::filesystem::exists(fmt::format("/proc/{0}/task/{0}/children", getpid()), error);
  std::vector<pid_t> children;
  if (!usable) return children;
  if (!listed) {
    children = NumbersIn("/proc");
    std::erase_if(children, [&](pid_t process) { return ParentOf(process) != parent; });
    return children;
  }
  for (const pid_t thread : NumbersIn(fmt::format("/proc/{}/task", parent))) {
    std::ifstream list(fmt::format("/proc/{}/task/{}/children", parent, thread));
    for (pid_t child = 0; list >> child;) children.push_back(child);
  }
  return children;
}

// A child that has only just been forked counts its parent's memory again, so the sum gets time.
bool CapWatch::TooMuchMemory(const std::vector<pid_t>& processes) {
  constexpr int kPatientChecks = 5;
  int64_t sum = 0;
  for (const pid_t process : processes) {
    const int64_t bytes = ResidentBytes(process);
    if (bytes > confinement_.memory_bytes()) return true;
    sum += bytes;
  }
  checks_over_memory_ = sum > confinement_.memory_bytes() ? checks_over_memory_ + 1 : 0;
  return checks_over_memory_ > kPatientChecks;
}

std::string CapWatch::Exceeded() {
  constexpr int kChecksPerFileCheck = 10;
  const size_t most = confinement_.processes() > 0 ? confinement_.processes() : SIZE_MAX;
  const std::vector<pid_t> processes = OwnDescendants(most);
  if (processes.size() > most) return fmt::format("started more than {} processes", most);
  if (TooMuchMemory(processes)) {
    return fmt::format("used more than {} of memory", CapText(confinement_.memory_bytes()));
  }
  if (++checks_ % kChecksPerFileCheck == 0 && confinement_.scratch_bytes() > 0 &&
      WroteMoreThan(confinement_.scratch_bytes(), confinement_.scratch(), processes)) {
    return fmt::format("wrote more than {} to files", CapText(confinement_.scratch_bytes()));
  }
  return "";
}

}  // namespace landrace
