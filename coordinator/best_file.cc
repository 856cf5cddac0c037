#include "coordinator/best_file.h"

#include "archive/files.h"
#include "task/headers.h"
#include "task/kernels/kernel_params.h"

namespace landrace {
namespace {

absl::Status WriteIfChanged(const std::filesystem::path& file, const std::string& text) {
  return FileContents(file) == text ? absl::OkStatus() : WriteAtomically(file, text);
}

absl::Status WriteBeside(const std::filesystem::path& best, const proto::SourceFile& header) {
  // A store may come from someone else, so its names are not taken on trust.
  if (!IsHeaderName(header.name()) || header.name() == best.filename()) return absl::OkStatus();
  return WriteIfChanged(best.parent_path() / header.name(), header.text());
}

}  // namespace

absl::StatusOr<std::string> BestFileText(const proto::Kernel& kernel) {
  if (kernel.params().empty()) return kernel.source();
  return SourceWithDefaults(kernel);
}

absl::Status KeepBestFile(const Store& store, const TaskState& state) {
  if (!state.bound()) return absl::OkStatus();
  const std::filesystem::path file = store.BestFile(state);
  const proto::Candidate* best = state.Best();
  if (best == nullptr) {
    std::error_code ignored;
    std::filesystem::remove(file, ignored);
    return absl::OkStatus();
  }
  LR_ASSIGN_OR_RETURN(const proto::Proposal proposal, store.ProposalOf(*best));
  // The kernel's own headers go last, as they hide the task's.
  for (const auto* headers : {&state.definition().task().headers(), &proposal.kernel().headers()}) {
    for (const proto::SourceFile& header : *headers) LR_RETURN_IF_ERROR(WriteBeside(file, header));
  }
  LR_ASSIGN_OR_RETURN(const std::string text, BestFileText(proposal.kernel()));
  return WriteIfChanged(file, text);
}

}  // namespace landrace
