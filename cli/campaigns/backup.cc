#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "archive/store.h"
#include "cli/campaigns/campaign_commands.h"
#include "cli/shell/words.h"
#include "coordinator/best_file.h"

namespace landrace {

Exit BackupCommand(const Invocation& invocation) {
  const std::string out = invocation.out.value_or("");
  if (out.empty()) return absl::InvalidArgumentError("--out takes a folder, not ''");
  {
    LR_ASSIGN_OR_RETURN(const auto original, Store::OpenToRead(invocation.folder));
    LR_RETURN_IF_ERROR(original->BackUp(out));
  }
  LR_ASSIGN_OR_RETURN(const auto copy, Store::OpenToRead(out));
  int64_t evaluations = 0;
  for (const TaskState& task : copy->state().tasks()) {
    LR_RETURN_IF_ERROR(KeepBestFile(*copy, task));
    evaluations += task.evaluations();
  }
  const nlohmann::ordered_json json = {{"folder", std::filesystem::absolute(out).string()},
                                       {"events", copy->state().events()},
                                       {"evaluations", evaluations}};
  Print(invocation.report.json
            ? json.dump(2, ' ', false, nlohmann::ordered_json::error_handler_t::replace) + "\n"
            : Printable(fmt::format("{} holds {} evaluations\n", out, evaluations)));
  return kExitDone;
}

}  // namespace landrace
