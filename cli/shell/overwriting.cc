#include "cli/shell/overwriting.h"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <string>
#include <string_view>

#include "absl/strings/ascii.h"
#include "archive/files.h"
#include "archive/store_folder.h"

namespace landrace {
namespace {

// Empty unless it is a regular file, as reading a pipe would wait.
std::string OpeningOfFile(const std::filesystem::path& file) {
  std::error_code ignored;
  if (!is_regular_file(file, ignored)) return "";
  std::string text(1 << 14, '\0');
  std::ifstream stream(file, std::ios::binary);
  text.resize(stream.read(text.data(), std::ssize(text)).gcount());
  return text;
}

// What lies where the output is to go.
class Occupant {
 public:
  explicit Occupant(const std::filesystem::path& file)
      : file_(file), opening_(OpeningOfFile(file)) {
    std::error_code error;
    place_ = weakly_canonical(absolute(file, error), error);
    const uintmax_t bytes = file_size(file, error);
    bytes_ = error ? 0 : bytes;
  }

  bool empty() const { return bytes_ == 0; }
  bool BeginsWith(std::string_view text) const { return opening_.starts_with(text); }
  bool Mentions(std::string_view text) const { return opening_.find(text) != std::string::npos; }
  bool Holds(const std::string& text) const {
    return bytes_ == text.size() && FileContents(file_) == text;
  }
  bool Is(const std::filesystem::path& other) const {
    std::error_code ignored;
    return equivalent(file_, other, ignored);
  }
  bool HasExtension(std::initializer_list<std::string_view> extensions) const {
    const std::string own = absl::AsciiStrToLower(place_.extension().string());
    return std::find(extensions.begin(), extensions.end(), own) != extensions.end();
  }
  bool IsTaskInput() const { return HasExtension({".yaml", ".yml", ".pt2", ".traced", ".npy"}); }

  absl::Status Refusal(std::string_view what) const {
    return absl::InvalidArgumentError(
        fmt::format("will not write {}, as it is {}; give another name", file_.string(), what));
  }

  absl::Status CheckNotStored() const {
    const std::filesystem::path folder = place_.parent_path();
    const std::string name = place_.filename();
    if (IsStore(folder)) return Refusal("in a run's store");
    if ((name == "best.cu" || name == "best.cl") && !empty() &&
        IsStore(folder.parent_path() / kStoreFolder)) {
      return Refusal("a run's best kernel");
    }
    const bool inner = folder.filename() == "db" || folder.filename() == "pending";
    if ((inner && IsKnowledgeBase(folder.parent_path())) ||
        ((name == kFormatFile || name.ends_with(".index")) && IsKnowledgeBase(folder))) {
      return Refusal("part of a knowledge base");
    }
    return absl::OkStatus();
  }

 private:
  // By what they hold, so that those of any format count, and damaged ones. A link may have given
  // a store another name.
  static bool IsStore(const std::filesystem::path& folder) {
    return Has(folder, kFormatFile) &&
           (folder.filename() == kStoreFolder || Watermark::Read(folder) > 0);
  }
  static bool IsKnowledgeBase(const std::filesystem::path& folder) {
    return Has(folder, kFormatFile) && (Has(folder, "db") || Has(folder, "pending"));
  }
  static bool Has(const std::filesystem::path& folder, std::string_view name) {
    std::error_code ignored;
    return exists(folder / name, ignored);
  }

  std::filesystem::path file_;
  std::filesystem::path place_;  // With its links resolved.
  std::string opening_;
  uintmax_t bytes_ = 0;
};

// By its place, for one that was edited since, and by its text, for one that was moved.
bool IsSourceOfTask(const Occupant& old, const proto::TaskAdded& definition) {
  const proto::Task& task = definition.task();
  const std::filesystem::path origin = definition.origin();
  const auto is_source = [&](const proto::SourceFile& source) {
    return old.Holds(source.text()) ||
           (!origin.empty() && old.Is(origin.parent_path() / source.name()));
  };
  const auto is_in_kernel = [&](const proto::KernelFile& kernel) {
    return is_source(kernel.file()) || std::ranges::any_of(kernel.headers(), is_source);
  };
  return old.Is(origin) || old.Holds(task.module().program()) ||
         std::ranges::any_of(task.headers(), is_source) ||
         std::ranges::any_of(task.references(), is_in_kernel) ||
         std::ranges::any_of(task.starts(), is_in_kernel);
}

}  // namespace

absl::Status CheckPlaceForReport(const std::filesystem::path& file) {
  const Occupant old(file);
  LR_RETURN_IF_ERROR(old.CheckNotStored());
  const bool earlier = old.BeginsWith("<!doctype html>") && old.Mentions("data-kind=\"report\"");
  if (old.empty() || earlier || old.HasExtension({".html", ".htm"})) return absl::OkStatus();
  return old.Refusal("neither named .html nor an earlier report");
}

absl::Status CheckPlaceForExport(const std::filesystem::path& file, const RunState& run) {
  const Occupant old(file);
  LR_RETURN_IF_ERROR(old.CheckNotStored());
  if (old.empty()) return absl::OkStatus();
  for (const TaskState& task : run.tasks()) {
    if (IsSourceOfTask(old, task.definition())) {
      return old.Refusal("a source of the task " + task.definition().task().name());
    }
  }
  if (old.Mentions(", exported by landrace")) return absl::OkStatus();
  if (old.Mentions("/* landrace")) return old.Refusal("a kernel file");
  return old.IsTaskInput() ? old.Refusal("named like a task or its data") : absl::OkStatus();
}

absl::Status CheckPlaceForTracedModule(const std::filesystem::path& file, bool is_earlier) {
  const Occupant old(file);
  LR_RETURN_IF_ERROR(old.CheckNotStored());
  return old.empty() || is_earlier ? absl::OkStatus() : old.Refusal("not a traced module");
}

absl::Status CheckPlaceForTracedTask(const std::filesystem::path& file,
                                     const std::vector<std::string>& traced_texts) {
  const Occupant old(file);
  LR_RETURN_IF_ERROR(old.CheckNotStored());
  const auto is_held = [&](const std::string& text) { return old.Holds(text); };
  if (old.empty() || std::ranges::any_of(traced_texts, is_held)) return absl::OkStatus();
  return old.Refusal("a task that was edited, or not traced");
}

absl::Status CheckPlaceForKnowledge(const std::filesystem::path& file) {
  const Occupant old(file);
  LR_RETURN_IF_ERROR(old.CheckNotStored());
  const bool earlier = old.BeginsWith("{\"format\":") || old.BeginsWith("{\"edit\":");
  if (old.empty() || earlier) return absl::OkStatus();
  if (old.IsTaskInput()) return old.Refusal("named like a task or its data");
  const bool code = old.HasExtension({".py", ".cu", ".cuh", ".cl", ".h", ".hpp"});
  return code ? old.Refusal("source code") : absl::OkStatus();
}

}  // namespace landrace
