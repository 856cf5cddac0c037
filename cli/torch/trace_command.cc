#include "cli/torch/trace_command.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "archive/files.h"
#include "cli/flags/flag_values.h"
#include "cli/flags/shared_flags.h"
#include "cli/shell/overwriting.h"
#include "cli/shell/signals.h"
#include "cli/shell/words.h"
#include "cli/torch/torch_import.h"

namespace landrace {
namespace {

absl::StatusOr<std::vector<TorchRequest>> TraceRequests(const Invocation& invocation,
                                                        const DimOverrides& overrides) {
  std::vector<TorchRequest> requests;
  for (const std::string& path : invocation.task_files) {
    std::vector<std::filesystem::path> files = {path};
    if (std::error_code ignored; std::filesystem::is_directory(path, ignored)) {
      LR_ASSIGN_OR_RETURN(files, TorchFilesIn(path));
    }
    if (files.empty() || !IsTorchFile(files[0])) {
      return absl::InvalidArgumentError(
          fmt::format("{}: expected a .py or .pt2 file, or a folder of them", path));
    }
    for (const auto& file : files) requests.push_back({file, overrides, invocation.torch});
  }
  return requests;
}

absl::Status RefuseUnusedOverrides(DimOverrides unused, const std::vector<TorchImport>& imports) {
  for (const TorchImport& each : imports) {
    if (!each.status.ok() && each.dims.empty()) return absl::OkStatus();
    std::erase_if(unused, [&](const auto& dim) { return each.dims.contains(dim.first); });
  }
  if (unused.empty()) return absl::OkStatus();
  return absl::InvalidArgumentError(fmt::format(
      "--set: no file assigns a whole number to '{}' at its top level", unused.begin()->first));
}

// The path of both of a module's files, less the extension.
std::string TakeTraceStem(const std::filesystem::path& folder, const std::filesystem::path& file,
                          std::set<std::string>& taken) {
  std::string stem = (folder / file.stem()).string();
  for (int k = 2; !taken.insert(stem).second; ++k) {
    stem = fmt::format("{}-{}", (folder / file.stem()).string(), k);
  }
  return stem;
}

absl::Status CheckPlaceForTrace(const std::string& stem, const TorchImport& traced) {
  std::vector<std::string> texts = TaskFilesInTraced(stem + ".traced");
  LR_RETURN_IF_ERROR(CheckPlaceForTracedModule(stem + ".traced", /*is_earlier=*/!texts.empty()));
  texts.push_back(traced.task_file);
  return CheckPlaceForTracedTask(stem + ".yaml", texts);
}

Exit TraceCommand(const Invocation& invocation) {
  WindUpOnInterrupt();
  LR_ASSIGN_OR_RETURN(const DimOverrides overrides, ReadDimOverrides(invocation.set));
  LR_ASSIGN_OR_RETURN(const auto requests, TraceRequests(invocation, overrides));
  LR_ASSIGN_OR_RETURN(const auto imports, ImportTorchFiles(requests));
  if (imports.size() == 1) LR_RETURN_IF_ERROR(imports[0].status);
  LR_RETURN_IF_ERROR(RefuseUnusedOverrides(overrides, imports));

  int exit_status = 0;
  std::set<std::string> taken;
  nlohmann::json files = nlohmann::json::array();
  for (size_t k = 0; k < imports.size(); ++k) {
    const TorchImport& traced = imports[k];
    nlohmann::json& entry = files.emplace_back(nlohmann::json::object());
    entry["file"] = requests[k].file.string();
    absl::Status status = traced.status;
    std::string stem;
    if (status.ok() && invocation.out) {
      stem = TakeTraceStem(*invocation.out, requests[k].file, taken);
      status = CheckPlaceForTrace(stem, traced);
    }
    if (!status.ok()) {
      if (imports.size() == 1) return status;
      entry["error"] = std::string(status.message());
      Tell(std::string(status.message()));
      exit_status = kExitBadInput;
      continue;
    }
    if (!traced.remark.empty()) Tell(traced.remark);
    entry["remark"] = traced.remark;
    entry["task"] = traced.task_file;
    entry["manifest"] = nlohmann::json::parse(traced.tasks[0].module->manifest(), nullptr, false);
    std::string text = (imports.size() > 1 ? "---\n" : "") + traced.task_file;
    if (invocation.out) {
      LR_RETURN_IF_ERROR(WriteAtomically(stem + ".yaml", traced.task_file));
      LR_RETURN_IF_ERROR(WriteAtomically(stem + ".traced", traced.traced));
      entry["task_file"] = stem + ".yaml";
      entry["traced_file"] = stem + ".traced";
      text = stem + ".yaml\n";
    }
    if (!invocation.report.json) Print(Printable(text));
  }
  if (invocation.report.json) {
    const nlohmann::json report = {{"files", files}};
    Print(report.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n");
  }
  return exit_status;
}

}  // namespace

void DeclareTraceCommand(Grammar program, Invocation& in) {
  const Grammar trace = AddCommand(program, in, "trace", TraceCommand,
                                   "Print the task file of a PyTorch module", "model.py");
  trace.Operands("FILE", in.task_files, ".py or .pt2 files, or folders of them");
  trace.Value("--out", "DIR", in.out, "Write NAME.yaml and NAME.traced there instead");
  AddSet(trace, in);
  DeclareTorchFlags(trace, in.torch);
}

}  // namespace landrace
