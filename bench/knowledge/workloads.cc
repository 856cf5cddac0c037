#include "bench/knowledge/workloads.h"

#include <fmt/format.h>

#include <set>

#include "absl/strings/str_split.h"
#include "archive/content_hash.h"
#include "archive/files.h"
#include "emitters/generated.h"
#include "task/files/task_file.h"

namespace landrace {

absl::StatusOr<std::deque<Workload>> ReadWorkloads(const std::string& files,
                                                   const proto::Device& device,
                                                   const std::string& only) {
  std::vector<std::string> texts;
  for (const std::string& file : std::vector<std::string>(absl::StrSplit(files, ','))) {
    const std::optional<std::string> text = FileContents(file);
    if (!text) return absl::InvalidArgumentError("cannot read " + file);
    const std::vector<std::string> more = absl::StrSplit(*text, "\n---\n");
    texts.insert(texts.end(), more.begin(), more.end());
  }
  const std::set<std::string> wanted = absl::StrSplit(only, ',', absl::SkipEmpty());
  std::set<std::string> missing = wanted;
  std::deque<Workload> workloads;
  for (const std::string& one : texts) {
    LR_ASSIGN_OR_RETURN(Task task, ParseTask(one, files));
    if (!wanted.empty() && !wanted.contains(task.name)) continue;
    missing.erase(task.name);
    LR_ASSIGN_OR_RETURN(const proto::Proposal plain, ProposePlainProgram(task, device));
    std::string key = fmt::format("{} {:x}", task.name, SourceHash(plain.kernel()));
    workloads.push_back({std::move(key), std::move(task), plain.kernel()});
  }
  if (missing.empty()) return workloads;
  return absl::InvalidArgumentError(fmt::format("{} has no task '{}'", files, *missing.begin()));
}

}  // namespace landrace
