#include <algorithm>
#include <nlohmann/json.hpp>

#include "absl/strings/escaping.h"
#include "exporters/python_text.h"
#include "exporters/torch_parts.h"
#include "fmt/format.h"
#include "fmt/ranges.h"

namespace landrace {
namespace {

using ManifestJson = nlohmann::ordered_json;

constexpr int kManifestFormat = 1;
constexpr size_t kPythonColumns = 100;

constexpr std::string_view kModuleEnding = R"(

class ModelNew(KernelModule, {base}):
    """The original module, which runs the kernels on the calls that were searched."""

    landrace_traces = TRACES
{fields}

def accelerate(module):
    """The same for an instance of the original, whose parameters the result shares."""
    return with_kernels(module, TRACES)
)";

// It is on one line if that fits after `indent` spaces and a key.
std::string PythonValue(const ManifestJson& value, size_t indent) {
  if (value.is_null()) return "None";
  if (value.is_boolean()) return value.get<bool>() ? "True" : "False";
  if (value.is_string()) return PythonString(value.get_ref<const std::string&>());
  if (!value.is_structured()) return value.dump();
  std::vector<std::string> items;
  for (auto item = value.begin(); item != value.end(); ++item) {
    items.push_back((value.is_object() ? PythonString(item.key()) + ": " : "") +
                    PythonValue(*item, indent + 4));
  }
  const std::string_view brackets = value.is_object() ? "{}" : "[]";
  std::string line = fmt::format("{}{}{}", brackets[0], fmt::join(items, ", "), brackets[1]);
  if (indent + line.size() + 20 <= kPythonColumns || items.empty()) return line;
  std::string lines(1, brackets[0]);
  size_t column = kPythonColumns;
  for (const std::string& item : items) {
    // Short items share lines.
    const bool fits = column + item.size() + 2 <= kPythonColumns;
    lines += fits ? " " : "\n" + std::string(indent + 4, ' ');
    lines += item + ",";
    column = (fits ? column + 1 : indent + 4) + item.size() + 1;
  }
  return lines + "\n" + std::string(indent, ' ') + brackets[1];
}

absl::StatusOr<ManifestJson> ReadManifest(const Task& task) {
  ManifestJson manifest = ManifestJson::parse(task.module->manifest(), nullptr, false);
  if (manifest.is_object() && manifest["format"] == kManifestFormat &&
      manifest["original"].is_object()) {
    return manifest;
  }
  return absl::FailedPreconditionError(fmt::format(
      "the module of '{}' was traced by another version of landrace; export it with that one",
      task.name));
}

bool MayUseTf32(const Task& task) {
  return std::any_of(task.graph.begin(), task.graph.end(), [](const Node& node) {
    return node.as<Contract>() != nullptr && node.as<Contract>()->allow_tf32;
  });
}

std::string Base64Lines(const std::string& bytes) {
  const std::string text = absl::Base64Escape(bytes);
  std::string lines = "\n";
  for (size_t at = 0; at < text.size(); at += kPythonColumns)
    lines += text.substr(at, kPythonColumns) + "\n";
  return lines;
}

TorchParts SourceParts(const std::string& source, ManifestJson& original,
                       const std::string& traces) {
  return {.usage = "ModelNew takes the arguments of the original Model, and loads its state_dict.",
          .original =
              fmt::format("# --- The original.\n\nORIGINAL_SOURCE = {}\n\n", PythonBlock(source)),
          .ending = fmt::format("ORIGINAL = import_source(ORIGINAL_SOURCE, {}, {})\n\n{}",
                                PythonValue(original["file"], 0),
                                PythonValue(original["folder"], 0), traces) +
                    fmt::format(kModuleEnding, fmt::arg("base", "ORIGINAL.Model"),
                                fmt::arg("fields", ""))};
}

TorchParts ProgramParts(const std::string& program, ManifestJson& original,
                        const std::string& traces) {
  const bool has_weights = original["has_weights"] == true;
  return {
      .usage = fmt::format("ModelNew takes no arguments, and loads the original's state_dict{}.",
                           has_weights ? "" : ",\nwithout which its weights are NaN"),
      .original = fmt::format("# --- The original, a .pt2 file.\n\nORIGINAL_PROGRAM = {}\n\n",
                              PythonBlock(Base64Lines(program))),
      .ending =
          "ORIGINAL = None\n\n" + traces +
          fmt::format(kModuleEnding, fmt::arg("base", "SavedProgram"),
                      fmt::arg("fields",
                               fmt::format("    program = ORIGINAL_PROGRAM\n    has_weights = {}\n",
                                           has_weights ? "True" : "False")))};
}

}  // namespace

absl::StatusOr<TorchParts> ModuleParts(const std::vector<TorchFamily>& families) {
  std::string traces = "TRACES = [\n";
  for (const TorchFamily& family : families) {
    LR_ASSIGN_OR_RETURN(const ManifestJson manifest, ReadManifest(*family.task));
    traces += fmt::format(
        "    Trace(\n        {},\n        {},\n        {},\n        uses_tf32={},\n"
        "        namespace=ORIGINAL,\n    ),\n",
        family.name, PythonValue(manifest, 8), family.kernels,
        MayUseTf32(*family.task) ? "True" : "False");
  }
  traces += "]\n";
  LR_ASSIGN_OR_RETURN(ManifestJson manifest, ReadManifest(*families[0].task));
  ManifestJson& original = manifest["original"];
  const std::string& program = families[0].task->module->program();
  TorchParts parts = original["kind"] == "source" ? SourceParts(program, original, traces)
                                                  : ProgramParts(program, original, traces);
  parts.usage +=
      "\naccelerate(module) gives the same for a module that exists, and shares its parameters.\n"
      "A call that was not searched, or that needs gradients, runs the original, with one warning.";
  return parts;
}

}  // namespace landrace
