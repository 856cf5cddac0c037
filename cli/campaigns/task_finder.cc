#include "cli/campaigns/task_finder.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <cstring>

#include "absl/strings/ascii.h"
#include "cli/campaigns/campaign_file.h"
#include "cli/torch/torch_import.h"

namespace landrace {
namespace {

using PathList = std::vector<std::filesystem::path>;

bool HasWildcard(const std::string& text) { return text.find_first_of("*?[") != std::string::npos; }

bool NamesAFolder(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored);
}

PathList EntriesMatching(const std::filesystem::path& folder, const std::string& pattern) {
  PathList entries;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder.empty() ? "." : folder, error), end;
       !error && entry != end; entry.increment(error)) {
    const std::filesystem::path name = entry->path().filename();
    if (fnmatch(pattern.c_str(), name.c_str(), FNM_PERIOD) == 0) entries.push_back(folder / name);
  }
  return entries;
}

// Links to folders are not followed, as they can form a ring.
void AddFolderTree(const std::filesystem::path& folder, PathList& folders) {
  folders.push_back(folder);
  std::error_code ignored;
  for (const std::filesystem::path& entry : EntriesMatching(folder, "*")) {
    if (NamesAFolder(entry) && !is_symlink(entry, ignored)) AddFolderTree(entry, folders);
  }
}

PathList ExpandPattern(const std::filesystem::path& base, const std::filesystem::path& pattern) {
  PathList paths = {base};
  for (const std::filesystem::path& part : pattern) {
    PathList next;
    std::error_code ignored;
    for (const std::filesystem::path& path : paths) {
      if (part == "**") {
        if (path.empty() || NamesAFolder(path)) AddFolderTree(path, next);
      } else if (HasWildcard(part)) {
        for (const auto& entry : EntriesMatching(path, part)) next.push_back(entry);
      } else if (std::filesystem::exists(path / part, ignored)) {
        next.push_back(path / part);
      }
    }
    // Each further ** would multiply the repeats.
    std::sort(next.begin(), next.end());
    next.erase(std::unique(next.begin(), next.end()), next.end());
    paths = std::move(next);
  }
  return paths;
}

bool MayHoldATask(const std::filesystem::path& file) {
  if (IsTorchFile(file)) return !file.filename().string().starts_with('_');
  const std::string extension = absl::AsciiStrToLower(file.extension().string());
  return (extension == ".yaml" || extension == ".yml") && RoleOfYaml(file) == YamlRole::kTask;
}

void AddFilesOfFolder(const std::filesystem::path& folder, PathList& files) {
  for (const auto& file : TorchFilesIn(folder).value_or(PathList())) files.push_back(file);
  for (const std::filesystem::path& file : ExpandPattern(folder, "**/*.[yY]*[mM][lL]")) {
    if (MayHoldATask(file)) files.push_back(file);
  }
}

}  // namespace

absl::StatusOr<FoundFiles> FindTaskFiles(const std::filesystem::path& base,
                                         const std::string& pattern) {
  const std::filesystem::path whole = base / pattern;
  std::error_code ignored;
  const bool literal = !HasWildcard(pattern) || std::filesystem::exists(whole, ignored);
  if (literal && !NamesAFolder(whole)) return FoundFiles{{whole}, /*named=*/true};
  PathList files;
  for (const auto& path : literal ? PathList{whole} : ExpandPattern(base, pattern)) {
    if (path.empty() || NamesAFolder(path)) {
      AddFilesOfFolder(path.empty() ? "." : path, files);
    } else if (MayHoldATask(path)) {
      files.push_back(path);
    }
  }
  std::sort(files.begin(), files.end(),
            [](const auto& a, const auto& b) { return strverscmp(a.c_str(), b.c_str()) < 0; });
  files.erase(std::unique(files.begin(), files.end()), files.end());
  if (!files.empty()) return FoundFiles{files};
  return absl::InvalidArgumentError(fmt::format("{} {} no task file or PyTorch file",
                                                whole.string(),
                                                literal ? "is a folder with" : "matches"));
}

}  // namespace landrace
