#include "workers/sandbox/pocl_cache.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <fstream>
#include <mutex>
#include <vector>

#include "workers/sandbox/descriptor.h"
#include "workers/sandbox/scratch.h"

namespace landrace {
namespace {

// PoCL names a program's folder AB/CDEF... by a hash that it does not tell, so each file here has
// the name of one. Its own name is only a hint: PoCL's hash decides what is loaded.
constexpr std::string_view kPoclIndex = "index";

// Calls `visit(entry, depth)` for all that is in the folder, down to `deepest`. It follows no link.
template <typename Visit>
void WalkPoclCache(const std::filesystem::path& folder, int deepest, const Visit& visit) {
  std::error_code error;
  for (std::filesystem::recursive_directory_iterator entry(folder, error);
       entry != std::filesystem::recursive_directory_iterator(); entry.increment(error)) {
    if (entry.depth() >= deepest) entry.disable_recursion_pending();
    visit(*entry, entry.depth());
  }
}

constexpr int kDeepestPoclFile = 4;  // AB/CDEF.../kernel/sizes/kernel.so

bool IsPlainFile(const std::filesystem::directory_entry& entry) {
  std::error_code error;
  return !entry.is_symlink(error) && entry.is_regular_file(error);
}

// Readers see all of the copy or none, even after a crash.
void CopyIntoPoclStore(const std::filesystem::path& from, const std::filesystem::path& to) {
  std::error_code error;
  std::filesystem::create_directories(to.parent_path(), error);
  std::string part = to.string() + ".XXXXXX";
  const Descriptor file(mkostemp(part.data(), O_CLOEXEC));
  if (!file) return;
  const bool copied = std::filesystem::copy_file(
      from, part, std::filesystem::copy_options::overwrite_existing, error);
  if (!copied || fdatasync(file.get()) != 0 || rename(part.c_str(), to.c_str()) != 0) {
    unlink(part.c_str());
  }
}

bool IsPoclProduct(const std::filesystem::path& file) {
  return file.filename() == "program.bc" || file.extension() == ".so";
}

void BorrowPoclProgram(const std::filesystem::path& from, const std::filesystem::path& to) {
  WalkPoclCache(from, kDeepestPoclFile, [&](const std::filesystem::directory_entry& entry, int) {
    if (!IsPoclProduct(entry.path())) return;
    const std::filesystem::path link = to / entry.path().lexically_relative(from);
    std::error_code error;
    std::filesystem::create_directories(link.parent_path(), error);
    std::filesystem::create_symlink(entry.path(), link, error);
  });
}

// Adds to `known` the programs in the cache that it lacks, and gives the last of those.
std::string NoteNewPoclPrograms(const std::filesystem::path& cache,
                                std::deque<std::string>& known) {
  std::string found;
  WalkPoclCache(cache, 1, [&](const std::filesystem::directory_entry& entry, int depth) {
    if (depth != 1 || entry.path().parent_path().filename().string().size() != 2) return;
    const std::string name = entry.path().lexically_relative(cache);
    if (std::count(known.begin(), known.end(), name) == 0) found = known.emplace_back(name);
  });
  return found;
}

// PoCL makes again whatever it misses of a program that is still in use.
void ForgetOldPoclPrograms(const std::filesystem::path& cache, std::deque<std::string>& known) {
  constexpr size_t kMostPrograms = 32;
  for (; known.size() > kMostPrograms; known.pop_front()) {
    std::error_code error;
    std::filesystem::remove_all(cache / known.front(), error);
    std::filesystem::remove((cache / known.front()).parent_path(), error);
  }
}

}  // namespace

std::filesystem::path PoclStore() {
  const char* chosen = std::getenv("POCL_CACHE_DIR");
  std::error_code error;
  if (chosen != nullptr && *chosen != '\0') {
    return std::filesystem::absolute(chosen, error) / "landrace";
  }
  const std::filesystem::path caches = UserCacheFolder();
  return caches.empty() ? caches : caches / "pocl/landrace";
}

void PublishPoclCache(const std::filesystem::path& cache, const std::filesystem::path& store) {
  WalkPoclCache(cache, kDeepestPoclFile, [&](const auto& entry, int depth) {
    if (depth == 0 || !IsPlainFile(entry)) return;
    const std::filesystem::path to = store / entry.path().lexically_relative(cache);
    std::error_code error;
    if (entry.path().parent_path() == cache / kPoclIndex) {
      CopyIntoPoclStore(entry.path(), to);
      std::filesystem::remove(entry.path(), error);
    } else if (IsPoclProduct(entry.path()) && !std::filesystem::exists(to, error)) {
      CopyIntoPoclStore(entry.path(), to);
    }
  });
}

void BuildWithPoclStore(const std::string& program, const std::function<void()>& build) {
  const char* cache_name = std::getenv("POCL_CACHE_DIR");
  const char* store_name = std::getenv(kPoclStoreVariable);
  if (cache_name == nullptr || store_name == nullptr) return build();
  const std::filesystem::path cache = cache_name;
  const std::filesystem::path store = store_name;
  const std::string hint = fmt::format("{}/{:016x}", kPoclIndex, std::hash<std::string>()(program));

  static std::mutex mutex;
  static auto* const known = new std::deque<std::string>;
  const std::lock_guard lock(mutex);
  ForgetOldPoclPrograms(cache, *known);
  std::string name;
  if (std::getline(std::ifstream(store / hint), name) && !name.empty()) {
    BorrowPoclProgram(store / name, cache / name);
  }
  NoteNewPoclPrograms(cache, *known);
  build();
  name = NoteNewPoclPrograms(cache, *known);
  if (name.empty()) return;
  std::error_code error;
  std::filesystem::create_directory(cache / kPoclIndex, error);
  std::ofstream(cache / hint) << name;
}

}  // namespace landrace
