// Finding PyTorch files, as cli/torch/torch_import.h declares it.

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "archive/files.h"
#include "cli/shell/words.h"
#include "cli/torch/torch_import.h"

namespace landrace {
namespace {

bool MayHoldModule(const std::filesystem::path& file) {
  if (file.extension() != ".py") return file.extension() == ".pt2";
  const std::optional<std::string> text = FileContents(file);
  return !text || text->find("Model") != std::string::npos ||
         text->find("get_inputs") != std::string::npos;
}

}  // namespace

bool IsTorchFile(const std::filesystem::path& file) {
  return file.extension() == ".py" || file.extension() == ".pt2" || file.extension() == ".traced";
}

bool TakesTorchFlags(const std::filesystem::path& file) {
  return IsTorchFile(file) && file.extension() != ".traced";
}

void WarnOfIdleTorchFlags(const TorchFlags& flags, const std::string& place) {
  const auto warn = [&](const char* flag, const char* key, const char* instead) {
    Tell(fmt::format("warning: {}{} has no effect, as it is only for .py and .pt2 files; {}", place,
                     place.empty() ? flag : key, instead));
  };
  if (flags.eval) warn("--eval", "'eval'", "a task file has no training mode");
  if (flags.tf32) warn("--tf32", "'tf32'", "in a task file, write 'precision: tf32'");
  if (flags.tune_at) {
    warn("--tune-at", "'tune_at'", "in a task file, write 'tune_at' beside the dim's 'range'");
  }
}

absl::StatusOr<std::vector<std::filesystem::path>> TorchFilesIn(
    const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> files;
  std::error_code error;
  std::filesystem::recursive_directory_iterator entry(
      folder, std::filesystem::directory_options::skip_permission_denied, error);
  for (; !error && entry != decltype(entry)(); entry.increment(error)) {
    const std::string name = entry->path().filename().string();
    std::error_code ignored;
    // A virtual environment is full of libraries' files.
    if (name.starts_with('_') || name.starts_with('.') ||
        std::filesystem::exists(entry->path() / "pyvenv.cfg", ignored)) {
      entry.disable_recursion_pending();
    } else if (entry->is_regular_file(ignored) && MayHoldModule(entry->path())) {
      files.push_back(entry->path());
    }
  }
  if (error) {
    return absl::InvalidArgumentError(fmt::format("{}: {}", folder.string(), error.message()));
  }
  std::sort(files.begin(), files.end(),
            [](const auto& a, const auto& b) { return strverscmp(a.c_str(), b.c_str()) < 0; });
  return files;
}

}  // namespace landrace
