#include "cli/torch/torch_import.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "archive/files.h"
#include "cli/flags/flag_values.h"
#include "cli/flags/shared_flags.h"
#include "cli/shell/signals.h"
#include "emitters/calls/llm_link.h"
#include "task/source_text.h"
#include "workers/python/embedded_python.h"
#include "workers/sandbox/environment.h"

namespace landrace {
namespace {

constexpr int kTracedFormat = 1;
constexpr std::string_view kTracedTaskName = "traced.yaml";

absl::StatusOr<nlohmann::json> BridgeRequest(const TorchRequest& request,
                                             const std::filesystem::path& answer) {
  std::vector<int64_t> sizes;
  if (request.flags.tune_at) {
    for (const std::string_view size : front::SplitAt(*request.flags.tune_at, ',')) {
      LR_ASSIGN_OR_RETURN(sizes.emplace_back(),
                          ReadInteger("--tune-at", std::string(size), 1, INT32_MAX));
    }
  }
  // Paths need not be UTF-8.
  return nlohmann::json{{"file", absl::Base64Escape(request.file.string())},
                        {"answer", absl::Base64Escape(answer.string())},
                        {"set", request.overrides},
                        {"eval", request.flags.eval},
                        {"tf32", request.flags.tf32},
                        {"tune_at", sizes}};
}

// Turns a mistake at a line of the task file into one at the user's own line.
std::string AtUsersLine(const absl::Status& mistake, const nlohmann::json& origins,
                        const std::filesystem::path& file) {
  std::string cause(mistake.message());
  if (cause.starts_with(kTracedTaskName)) {
    const size_t start = kTracedTaskName.size() + 1;
    const size_t end = cause.find(' ', start);
    const std::string line = cause.substr(start, std::max(end, start + 1) - start - 1);
    cause.erase(0, end + 1);
    if (origins.contains(line))
      return fmt::format("{}: {}", origins[line].get<std::string>(), cause);
  }
  return fmt::format("{}: {}", file.string(), cause);
}

// The first reading that the front end takes. One with a run-time dim precedes one without.
void ReadFirstReading(const nlohmann::json& traced, const std::filesystem::path& file,
                      TorchImport& result) {
  proto::Module module;
  result.status = absl::InvalidArgumentError(fmt::format("{}: it holds no task", file.string()));
  if (!absl::Base64Unescape(traced.at("program").get<std::string>(), module.mutable_program())) {
    return;
  }
  std::string refusal;
  for (const nlohmann::json& reading : traced.at("readings")) {
    result.task_file = reading.at("task").get<std::string>();
    auto tasks = ParseTaskSizes(result.task_file, std::string(kTracedTaskName));
    if (!tasks.ok()) {
      refusal = AtUsersLine(tasks.status(), reading.at("origins"), file);
      result.status = absl::InvalidArgumentError(refusal);
      continue;
    }
    if (!refusal.empty()) {
      result.remark += fmt::format("{}{}; so its sizes are fixed, as in the example",
                                   result.remark.empty() ? "" : "\n", refusal);
    }
    module.set_manifest(reading.at("manifest").get<std::string>());
    const auto shared = std::make_shared<const proto::Module>(std::move(module));
    result.tasks = *std::move(tasks);
    for (Task& task : result.tasks) task.module = shared;
    result.status = absl::OkStatus();
    return;
  }
}

TorchImport RefusedImport(const std::filesystem::path& file, const std::string& cause) {
  return {.status = absl::InvalidArgumentError(fmt::format("{}: {}", file.string(), cause))};
}

TorchImport ReadTraced(const std::filesystem::path& traced_file,
                       const std::filesystem::path& file) {
  std::optional<std::string> text = FileContents(traced_file);
  if (!text) return RefusedImport(file, "it cannot be read");
  TorchImport result{.traced = *std::move(text)};
  try {
    const nlohmann::json traced = nlohmann::json::parse(result.traced);
    if (traced.at("format") != kTracedFormat) {
      return RefusedImport(file, "another version of landrace traced it; trace the module again");
    }
    result.dims = traced.value("dims", result.dims);
    result.remark = traced.value("remark", "");
    if (traced.contains("error")) {
      result.status = absl::InvalidArgumentError(traced["error"].get<std::string>());
    } else {
      ReadFirstReading(traced, file, result);
    }
  } catch (const nlohmann::json::exception& error) {
    return RefusedImport(file, fmt::format("this is not a traced module: {}", error.what()));
  }
  return result;
}

// Answers the requests at these positions. A file that ends the process costs only itself.
absl::Status AskBridge(const std::vector<TorchRequest>& requests, std::vector<size_t> waiting,
                       std::vector<TorchImport>& imports) {
  LR_ASSIGN_OR_RETURN(const EmbeddedPython python, EmbeddedPython::Unpack());
  const auto answer = [&](size_t k) { return python.folder() / fmt::format("{}.traced", k); };
  const std::filesystem::path orders = python.folder() / "requests.json";
  PythonCall call{.module = "landrace.tracing",
                  .arguments = {orders.string()},
                  .environment = WholeEnvironment(),
                  .inherits_environment = false,
                  .cancelled = [] { return Interrupted().load(); }};
  for (const std::string& key : KeyVariables({})) call.environment.erase(key);
  while (!waiting.empty()) {
    nlohmann::json list = nlohmann::json::array();
    for (const size_t k : waiting) {
      LR_ASSIGN_OR_RETURN(list.emplace_back(), BridgeRequest(requests[k], answer(k)));
    }
    LR_RETURN_IF_ERROR(WriteAtomically(
        orders, list.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace)));
    absl::Status ended = python.Run(call);
    if (!ended.ok() && !absl::IsAborted(ended)) return ended;
    // The bridge takes its orders away once it has started.
    if (std::filesystem::exists(orders)) {
      return absl::FailedPreconditionError(
          fmt::format("the tracer did not start under {}; LANDRACE_PYTHON must name a Python that "
                      "has PyTorch. {}",
                      PythonInterpreter(), std::string(ended.message())));
    }
    auto next = waiting.begin();
    for (; next != waiting.end() && std::filesystem::exists(answer(*next)); ++next) {
      imports[*next] = ReadTraced(answer(*next), requests[*next].file);
    }
    if (next == waiting.end()) break;
    imports[*next] = RefusedImport(
        requests[*next].file,
        "while it was traced, " + (ended.ok() ? "Python exited" : std::string(ended.message())));
    waiting.erase(waiting.begin(), next + 1);
  }
  return absl::OkStatus();
}

}  // namespace

void DeclareTorchFlags(Grammar command, TorchFlags& flags) {
  command.Toggle("--eval", flags.eval, "Put PyTorch modules in evaluation mode");
  command.Toggle("--tf32", flags.tf32, "Let PyTorch modules' f32 matmuls use TF32");
  command.Value("--tune-at", "N,N", flags.tune_at, "Sizes to search a .pt2 file's dynamic dim at");
}

std::vector<std::string> TaskFilesInTraced(const std::filesystem::path& file) {
  if (std::error_code ignored; !is_regular_file(file, ignored)) return {};
  try {
    const nlohmann::json traced = nlohmann::json::parse(FileContents(file).value_or(""));
    std::vector<std::string> texts;
    for (const nlohmann::json& reading : traced.at("readings")) {
      texts.push_back(reading.at("task").get<std::string>());
    }
    return texts;
  } catch (const nlohmann::json::exception&) {
    return {};
  }
}

absl::StatusOr<std::vector<TorchImport>> ImportTorchFiles(
    const std::vector<TorchRequest>& requests) {
  std::vector<TorchImport> imports(requests.size());
  std::vector<size_t> waiting;
  for (size_t k = 0; k < requests.size(); ++k) {
    const std::filesystem::path& file = requests[k].file;
    std::error_code error;
    if (!std::filesystem::is_regular_file(file, error)) {
      imports[k] = RefusedImport(file, error ? error.message() : "this is not a file");
    } else if (file.extension() == ".traced") {
      imports[k] = ReadTraced(file, file);
      imports[k].dims.clear();
    } else {
      waiting.push_back(k);
    }
  }
  if (!waiting.empty()) LR_RETURN_IF_ERROR(AskBridge(requests, std::move(waiting), imports));
  return imports;
}

}  // namespace landrace
