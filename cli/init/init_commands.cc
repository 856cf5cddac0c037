#include "cli/init/init_commands.h"

#include <fmt/format.h>

#include <cerrno>
#include <cstdio>
#include <nlohmann/json.hpp>
#include <system_error>

#include "archive/files.h"
#include "cli/flags/shared_flags.h"
#include "cli/shell/words.h"
#include "cli/torch/torch_import.h"
#include "task/mistake.h"
#include "task/source_text.h"

namespace landrace {
namespace {

constexpr std::string_view kStarterTask =
#include "cli/init/starter_task.yaml.inc"
    ;
constexpr std::string_view kTaskSchema =
#include "cli/init/task.schema.json.inc"
    ;
constexpr std::string_view kCampaignSchema =
#include "cli/init/campaign.schema.json.inc"
    ;

std::filesystem::path StarterPath(std::filesystem::path given) {
  std::error_code ignored;
  if (!given.has_filename() || is_directory(given, ignored)) return given / "task.yaml";
  if (!given.has_extension()) given += ".yaml";
  return given;
}

absl::Status WriteNewFile(const std::filesystem::path& file, std::string_view text) {
  const auto cause = [] { return std::generic_category().message(errno); };
  std::error_code ignored;
  create_directories(file.parent_path(), ignored);
  std::FILE* stream = std::fopen(file.c_str(), "wx");
  if (stream == nullptr) {
    return absl::InvalidArgumentError(
        errno == EEXIST ? fmt::format("{} exists already; give another name", file.string())
                        : fmt::format("cannot make {}: {}", file.string(), cause()));
  }
  const bool written = std::fwrite(text.data(), 1, text.size(), stream) == text.size();
  if (std::fclose(stream) == 0 && written) return absl::OkStatus();
  absl::Status failure = WriteFailure(file, cause());
  std::filesystem::remove(file, ignored);
  return failure;
}

Exit InitCommand(const Invocation& invocation) {
  const std::filesystem::path file = StarterPath(invocation.task_file);
  if (IsTorchFile(file)) {
    return absl::InvalidArgumentError(fmt::format(
        "`run` would take {} for a PyTorch file, and `init` writes YAML; give {}", file.string(),
        std::filesystem::path(file).replace_extension(".yaml").string()));
  }
  LR_RETURN_IF_ERROR(WriteNewFile(file, kStarterTask));
  if (invocation.report.json) {
    Print(nlohmann::json{{"file", front::AsUtf8(file.string())}}.dump() + "\n");
  } else {
    Print(Printable(fmt::format("Wrote {}. To search it: landrace run {} --budget 10s\n",
                                file.string(), ShellWord(file.string()))));
  }
  return kExitDone;
}

Exit SchemaCommand(const std::string& kind) {
  if (kind != "task" && kind != "campaign") {
    return absl::InvalidArgumentError(front::Unknown("schema", kind, {"task", "campaign"}));
  }
  Print(kind == "task" ? kTaskSchema : kCampaignSchema);
  return kExitDone;
}

}  // namespace

void DeclareInitCommands(Grammar program, Invocation& invocation) {
  AddCommand(program, invocation, "init", InitCommand, "Write a commented task file to start from",
             "mine.yaml")
      .Operand("FILE", invocation.task_file, "A new file, or a folder for it (task.yaml)",
               Grammar::Need::kOptional);

  const auto kind = std::make_shared<std::string>("task");
  const Grammar schema =
      program.Command("schema", "Print a JSON Schema of task or campaign files, for editors",
                      "campaign", [kind] { return SchemaCommand(*kind); });
  schema.Operand("KIND", *kind, "task (default) or campaign", Grammar::Need::kOptional);
  schema.Toggle("--json", invocation.report.json, "It is JSON in any case");
}

}  // namespace landrace
