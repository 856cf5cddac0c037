#include "cli/mcp/tools.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "absl/strings/str_replace.h"
#include "archive/files.h"

namespace landrace {
namespace {

struct ToolParameter {
  const char *name, *type, *description;
};

struct ToolSpec {
  const char *name, *description;
  bool read_only;
  std::vector<ToolParameter> parameters;
};

const std::vector<ToolSpec>& ToolSpecs() {
  constexpr ToolParameter kTask = {
      "task", "string",
      "Path of a task file (.yaml, or a PyTorch .py). With `run` it can "
      "be the name of one of the run's tasks, or be left out if there is one"};
  constexpr ToolParameter kTaskFile = {"task", "string", "Path of a task file"};
  constexpr ToolParameter kRun = {
      "run", "string",
      "A run's folder. By default, the one that the first submit_kernel for this task made"};
  constexpr ToolParameter kSet = {"set", "object",
                                  R"(Other sizes for the task's dims: {"rows": 8192})"};
  constexpr ToolParameter kSource = {"source", "string",
                                     "A whole kernel file, with its /* landrace */ header"};
  constexpr ToolParameter kFile = {"file", "string",
                                   "Path of a .cu or .cl kernel file, in place of `source`"};
  constexpr ToolParameter kTarget = {"target", "string",
                                     "cuda or opencl; it can usually be left out"};
  static const std::vector<ToolSpec> specs = {
      {"get_brief",
       "All that is needed to write a kernel for a task: what it computes, the device, the kernel "
       "file format, what helped before, and a run's best kernels. Read it first.",
       true,
       {kTask, kRun, kSet, kTarget}},
      {"check_kernel",
       "Compiles a kernel, checks it on every family of inputs, and times it. Gives the verdict, "
       "the reason for a failure, the time and the bottleneck. Stores nothing.",
       true,
       {kTaskFile, kSource, kFile, kSet, kTarget}},
      {"submit_kernel",
       "Evaluates a kernel as a candidate of a run, which is made if need be. If it is the fastest "
       "correct one, it becomes the run's best file. Gives its id, verdict and speed-up, and the "
       "run's best.",
       false,
       {kTask,
        kRun,
        kSource,
        kFile,
        kSet,
        kTarget,
        {"idea", "string", "What it does differently, in a sentence"},
        {"parent", "integer", "The id of the candidate that it was made from"},
        {"tune", "integer",
         "Evaluations to spend afterwards on the values of declared `params`. A kernel can be "
         "submitted again for this"}}},
      {"query_knowledge",
       "Techniques that helped, or hurt, in earlier searches, with their measured gains.",
       true,
       {{"text", "string", "The work or the technique, in words"},
        kTaskFile,
        kSet,
        {"device", "string", "Only from devices with this in their name"},
        {"bottleneck", "string", "Only for this bottleneck, such as latency"},
        {"dtype", "string", "Only for this type, such as bf16"},
        {"top", "integer", "How many (10)"},
        {"pitfalls", "boolean", "What lost or failed, in place of what helped"}}},
      {"show_run",
       "A run's tasks, with their baselines and best kernels.",
       true,
       {{"run", "string", "The run's folder"},
        {"candidates", "boolean", "List every candidate too"}}},
  };
  return specs;
}

bool HasSchemaType(const nlohmann::json& value, std::string_view type) {
  if (type == "integer") return value.is_number_integer();
  if (value.is_string() && value.get_ref<const std::string&>().find('\0') != std::string::npos)
    return false;
  if (value.is_object()) {
    return type == "object" && std::all_of(value.begin(), value.end(), [](const auto& size) {
             return size.is_number_integer();
           });
  }
  return type == value.type_name();
}

absl::Status CheckToolArguments(const ToolSpec& tool, const nlohmann::json& arguments) {
  if (!arguments.is_object()) return absl::InvalidArgumentError("the arguments must be an object");
  std::vector<std::string> names;
  for (const ToolParameter& parameter : tool.parameters) names.emplace_back(parameter.name);
  for (const auto& [name, value] : arguments.items()) {
    const size_t at = std::find(names.begin(), names.end(), name) - names.begin();
    if (at == names.size()) {
      return absl::InvalidArgumentError(fmt::format("{} has no argument '{}'; it has: {}",
                                                    tool.name, name, fmt::join(names, ", ")));
    }
    if (!value.is_null() && !HasSchemaType(value, tool.parameters[at].type)) {
      return absl::InvalidArgumentError(fmt::format("'{}' must be of type {}. {}", name,
                                                    tool.parameters[at].type,
                                                    tool.parameters[at].description));
    }
  }
  return absl::OkStatus();
}

// Empty for one that is missing, null or false.
std::string ArgumentText(const nlohmann::json& arguments, const char* name) {
  const nlohmann::json value = arguments.value(name, nlohmann::json());
  if (value.is_null() || value == false) return "";
  return value.is_string() ? value.get<std::string>() : value.dump();
}

// So that no path is read as a flag.
std::string PathOperand(const std::string& path) {
  return path.starts_with('-') ? "./" + path : path;
}

std::string RunKey(const nlohmann::json& arguments) {
  const std::string task = ArgumentText(arguments, "task");
  const std::string dims = ArgumentText(arguments, "set");
  return task.empty() ? ""
                      : std::filesystem::absolute(task).lexically_normal().string() +
                            (dims == "{}" ? "" : dims);
}

}  // namespace

nlohmann::json McpTools::List() {
  nlohmann::json tools;
  for (const ToolSpec& spec : ToolSpecs()) {
    nlohmann::json schema = {{"type", "object"}, {"additionalProperties", false}};
    for (const ToolParameter& parameter : spec.parameters) {
      schema["properties"][parameter.name] = {{"type", parameter.type},
                                              {"description", parameter.description}};
    }
    if (schema["properties"].contains("set")) {
      schema["properties"]["set"]["additionalProperties"] = {{"type", "integer"}};
    }
    if (std::string_view(spec.name) == "check_kernel") schema["required"].push_back("task");
    tools.push_back(
        {{"name", spec.name},
         {"description", spec.description},
         {"inputSchema", schema},
         {"annotations", {{"readOnlyHint", spec.read_only}, {"destructiveHint", false}}}});
  }
  return tools;
}

std::string McpTools::Instructions() {
  return fmt::format(
      "landrace checks, times and keeps GPU kernels. Call get_brief for a task, write a kernel "
      "file "
      "as it says, try it with check_kernel, and keep it with submit_kernel. Then call get_brief "
      "again, which now shows the best kernel and its bottleneck. Relative paths start from {}.",
      std::filesystem::current_path().string());
}

absl::StatusOr<std::string> McpTools::KernelFile(const nlohmann::json& arguments) const {
  const std::string source = ArgumentText(arguments, "source");
  const std::string file = ArgumentText(arguments, "file");
  if (source.empty() == file.empty())
    return absl::InvalidArgumentError("give either `source` or `file`");
  if (source.empty()) return PathOperand(file);
  std::string target = ArgumentText(arguments, "target");
  if (target.empty()) target = server_.search.target.value_or("auto");
  if (target == "auto") target = source.find("__global__") != std::string::npos ? "cuda" : "opencl";
  if (target != "cuda" && target != "opencl") {
    return absl::InvalidArgumentError(fmt::format("`target` is cuda or opencl, not '{}'", target));
  }
  const std::filesystem::path path = scratch_ / (target == "cuda" ? "kernel.cu" : "kernel.cl");
  LR_RETURN_IF_ERROR(WriteAtomically(path, source));
  return path.string();
}

std::string McpTools::RunFor(const nlohmann::json& arguments) const {
  if (std::string run = ArgumentText(arguments, "run"); !run.empty()) return run;
  if (server_.out) return *server_.out;
  const std::string key = RunKey(arguments);
  const auto made = key.empty() && runs_.size() == 1 ? runs_.begin() : runs_.find(key);
  return made != runs_.end() ? made->second : "";
}

absl::StatusOr<std::vector<std::string>> McpTools::CommandFor(const std::string& tool,
                                                              const nlohmann::json& arguments) {
  const auto spec = std::find_if(ToolSpecs().begin(), ToolSpecs().end(),
                                 [&](const ToolSpec& one) { return one.name == tool; });
  if (spec == ToolSpecs().end())
    return absl::NotFoundError(fmt::format("there is no tool '{}'", tool));
  LR_RETURN_IF_ERROR(CheckToolArguments(*spec, arguments));
  std::vector<std::string> words;
  const auto text = [&](const char* name) { return ArgumentText(arguments, name); };
  const auto flag = [&](const std::string& name, const std::string& value) {
    if (!value.empty()) words.push_back(fmt::format("--{}={}", name, value));
  };
  const auto pass = [&](std::initializer_list<const char*> names) {
    for (const char* name : names) flag(name, text(name));
  };
  const std::string run = RunFor(arguments);
  const std::string knowledge = server_.search.knowledge.value_or("");
  const auto pass_knowledge = [&] {
    flag("knowledge", knowledge);
    if (server_.search.starter == false) words.emplace_back("--no-starter");
  };
  run_key_ = tool == "submit_kernel" ? RunKey(arguments) : "";
  if (tool == "get_brief") {
    words = {"brief"};
    pass({"task"});
    flag("run", run);
    flag("target", text("target").empty() ? server_.search.target.value_or("") : text("target"));
    pass_knowledge();
  } else if (tool == "check_kernel") {
    if (text("task").empty())
      return absl::InvalidArgumentError("give `task`, the path of a task file");
    LR_ASSIGN_OR_RETURN(const std::string kernel, KernelFile(arguments));
    words = {"check", PathOperand(text("task")), kernel, "--json"};
  } else if (tool == "submit_kernel") {
    LR_ASSIGN_OR_RETURN(const std::string kernel, KernelFile(arguments));
    words = {"add", kernel, "--json"};
    pass({"task", "idea", "parent", "tune"});
    flag("run", run);
    pass_knowledge();
  } else if (tool == "query_knowledge") {
    if (knowledge == "none") return absl::InvalidArgumentError("this server has no knowledge base");
    words = {"kb", "query", "--json"};
    if (!text("text").empty()) words.push_back(" " + text("text"));
    if (!text("pitfalls").empty()) words.emplace_back("--pitfalls");
    pass({"task", "device", "bottleneck", "dtype", "top"});
    pass_knowledge();
  } else {
    if (run.empty()) return absl::InvalidArgumentError("give `run`, the folder of a run");
    words = {"show", PathOperand(run), "--json"};
    if (!text("candidates").empty()) words.emplace_back("--candidates");
  }
  if (!text("set").empty()) {
    for (const auto& [dim, size] : arguments["set"].items()) flag("set", dim + "=" + size.dump());
  }
  return words;
}

nlohmann::json McpTools::ResultOf(int exit_status, const std::string& output,
                                  const std::string& errors) {
  const auto tidy = [&](const std::string& text) {
    return absl::StrReplaceAll(text, {{scratch_.string() + "/", ""}});
  };
  const std::string text = tidy(output);
  const nlohmann::json json = nlohmann::json::parse(text, nullptr, false);
  if (json.is_object() && json.contains("error")) return Failure(ArgumentText(json, "error"));
  // A kernel that is rejected is a result, and no failure of the tool.
  if (exit_status != kExitDone && !json.is_object()) {
    return Failure(errors.empty() ? fmt::format("it ended with status {}", exit_status)
                                  : tidy(errors));
  }
  nlohmann::json result = {{"isError", false}};
  result["content"].push_back({{"type", "text"}, {"text", json.is_object() ? json.dump() : text}});
  if (json.is_object()) result["structuredContent"] = json;
  if (json.is_object() && !run_key_.empty()) runs_[run_key_] = ArgumentText(json, "run");
  return result;
}

nlohmann::json McpTools::Failure(const std::string& message) {
  nlohmann::json result = {{"isError", true}};
  result["content"].push_back({{"type", "text"}, {"text", message}});
  return result;
}

}  // namespace landrace
