#include "prompts/task_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "prompts/device_text.h"
#include "prompts/graph_text.h"
#include "task/device_code.h"
#include "task/headers.h"
#include "task/roofline.h"
#include "task/source_text.h"
#include "task/user_kernels.h"

namespace landrace {
namespace {

std::string TypeInPrompt(const Task& task, DType dtype, const Shape& shape,
                         std::optional<int> run_time_axis) {
  std::vector<std::string> sizes;
  for (const int64_t size : shape) sizes.push_back(std::to_string(size));
  if (run_time_axis && task.run_time) sizes[*run_time_axis] = task.run_time->name();
  return fmt::format("{}[{}]", DTypeName(dtype), fmt::join(sizes, ", "));
}

std::string InputLine(const Task& task, const TaskInput& input) {
  const DType dtype = input.type.dtype;
  std::string line = fmt::format("- `{}`: ", input.name);
  if (input.value) {
    line += fmt::format("a scalar {}, passed by value. It is {} when timed, and varies in checks",
                        DTypeName(dtype), NumberText(*input.value, dtype));
  } else if (input.layout) {
    line += fmt::format(
        "{}, not contiguous: its strides, in elements, are [{}]. The pointer is to the strided "
        "memory{}",
        TypeInPrompt(task, dtype, input.layout->shape, input.run_time_axis),
        fmt::join(input.layout->strides, ", "),
        task.has_graph() ? ", and the formulas index that memory" : "");
  } else {
    line += TypeInPrompt(task, dtype, input.type.shape, input.run_time_axis);
  }
  if (input.range) {
    line += fmt::format("; values from {} to {}", NumberText(input.range->first, dtype),
                        NumberText(input.range->second, dtype));
  }
  if (input.special) {
    line += fmt::format("; none, some or all may be {}", NumberText(*input.special, dtype));
  }
  if (input.data) line += "; the user's own data, which the kernel must still read";
  return line + '\n';
}

// For each node, whether a product that may use TF32 leads to it.
std::vector<bool> AfterTf32(const Graph& graph) {
  std::vector<bool> after;
  for (const Node& node : graph) {
    const auto* contract = node.as<Contract>();
    after.push_back((contract != nullptr && contract->allow_tf32) ||
                    std::any_of(node.operands.begin(), node.operands.end(),
                                [&](NodeId id) { return static_cast<bool>(after[id]); }));
  }
  return after;
}

std::string BoundsInPrompt(DType dtype, bool after_tf32, const Tolerance& replaced) {
  if (!IsFloat(dtype)) return "must be exact";
  const std::pair<double, double> usual = dtype == DType::kBF16 ? std::pair(1e-2, 5e-2)
                                          : dtype == DType::kF16 || after_tf32
                                              ? std::pair(1.5e-3, 1e-2)
                                          : dtype == DType::kF32 ? std::pair(1e-5, 1e-4)
                                                                 : std::pair(1e-12, 1e-11);
  return fmt::format("relative L2 error at most {}, and each element's at most {}{}",
                     replaced.l2.value_or(usual.first), replaced.element.value_or(usual.second),
                     after_tf32 ? "; its products may use TF32" : "");
}

std::string TensorLines(const Task& task) {
  std::string text = "Inputs:\n";
  for (const TaskInput& input : task.inputs) text += InputLine(task, input);
  text += "\nOutputs:\n";
  const std::vector<bool> after_tf32 = AfterTf32(task.graph);
  for (const TaskOutput& output : task.outputs) {
    text +=
        fmt::format("- `{}`: {}{}; {}\n", output.name,
                    TypeInPrompt(task, output.type.dtype, output.type.shape, output.run_time_axis),
                    output.updates ? ", the input of that name, changed in place" : "",
                    BoundsInPrompt(output.type.dtype, task.has_graph() && after_tf32[output.node],
                                   task.tolerance));
  }
  return text;
}

std::string DimLines(const Task& task, const PromptTexts& texts) {
  std::vector<std::string> dims;
  for (const auto& [name, size] : task.dims) {
    if (task.run_time && task.run_time->name() == name) continue;
    dims.push_back(fmt::format("`{}` = {}", name, size));
  }
  std::string text = dims.empty() ? "It has no named constants: write sizes as numbers."
                                  : fmt::format("Dims: {}.", fmt::join(dims, ", "));
  if (!task.run_time) return text;
  const proto::RunTimeDim& dim = *task.run_time;
  return text + "\n\n" +
         texts.Fill("run_time", {{"name", dim.name()},
                                 {"low", std::to_string(dim.low())},
                                 {"high", std::to_string(dim.high())},
                                 {"size", std::to_string(task.dims.at(dim.name()))}});
}

std::string MeaningText(const Task& task, proto::Target target, const PromptTexts& texts,
                        size_t most) {
  if (task.has_graph()) {
    return texts.Fill("formulas", {{"formulas", Fenced(Abridged(GraphText(task), most))}});
  }
  const proto::Kernel reference = ReferenceFor(task, target).value_or(proto::Kernel());
  const std::string source = Abridged(reference.source(), most);
  return texts.Fill("reference", {{"reference", Fenced(source, FenceLanguage(target))},
                                  {"headers", HeadersText(IncludedHeaders(reference, task),
                                                          most - std::min(most, source.size()))}});
}

std::string LimitLine(const Task& task, const proto::Device& device) {
  const Cost cost = CompulsoryCost(task);
  std::string line = fmt::format("It reads {}{} and writes {}", task.has_graph() ? "" : "up to ",
                                 BytesInPrompt(cost.read_bytes), BytesInPrompt(cost.written_bytes));
  const double rate = device.ceilings().copy_bytes_per_second();
  if (rate > 0) {
    line += fmt::format(", which takes {} at the copy rate",
                        TimeInPrompt(1e3 * static_cast<double>(cost.bytes()) / rate));
  }
  if (cost.flops > 0) line += fmt::format(". Its products are {:.3g} GFLOP", cost.flops / 1e9);
  return line + (task.warm_cache ? ". It is timed with a warm cache."
                                 : ". The cache is flushed before each timed run.");
}

}  // namespace

std::string TaskInPrompt(const Task& task, const proto::Device& device, const PromptTexts& texts,
                         size_t most) {
  std::string text = fmt::format(
      "# The task: {}\n\n{}\n\n{}\n{}\n\n{}", OneLine(task.name, 100), DimLines(task, texts),
      TensorLines(task), MeaningText(task, device.target(), texts, most), LimitLine(task, device));
  if (!task.options.empty()) {
    text += "\n\nThe compiler gets those of these flags that suit the target: " +
            OneLine(fmt::to_string(fmt::join(task.options, " ")), 600);
  }
  return text;
}

std::vector<proto::SourceFile> IncludedHeaders(const proto::Kernel& kernel, const Task& task) {
  std::vector<const proto::SourceFile*> known;
  for (const proto::SourceFile& header : kernel.headers()) known.push_back(&header);
  for (const proto::SourceFile& header : task.headers) known.push_back(&header);
  std::vector<proto::SourceFile> found(1);
  found[0].set_text(kernel.source());
  std::set<std::string> names;
  for (size_t next = 0; next < found.size(); ++next) {
    const proto::SourceFile includer = found[next];
    for (const std::string_view line : front::SplitAt(includer.text(), '\n')) {
      if (device_code::DirectiveOf(line) != "include") continue;
      const std::string_view spelt = device_code::IncludedFile(line);
      if (spelt.size() < 3) continue;
      const std::string_view name = spelt.substr(1, spelt.size() - 2);
      const std::string beside = front::NameBeside(includer.name(), name);
      const auto header = std::find_if(known.begin(), known.end(), [&](const auto* each) {
        return each->name() == beside || each->name() == name ||
               (beside.starts_with("../") && beside.ends_with("/" + each->name()));
      });
      if (header != known.end() && names.insert((*header)->name()).second) {
        found.push_back(**header);
      }
    }
  }
  found.erase(found.begin());
  return found;
}

std::string HeadersText(const std::vector<proto::SourceFile>& headers, size_t most) {
  constexpr size_t kLeastWorthShowing = 300;
  std::string text;
  for (const proto::SourceFile& header : headers) {
    const size_t left = most - std::min(most, text.size());
    if (left < std::min(kLeastWorthShowing, header.text().size())) {
      return text + "Further headers are left out.\n";
    }
    text +=
        fmt::format("The header \"{}\", which a kernel may include but cannot change:\n\n{}\n\n",
                    OneLine(header.name(), 200), Fenced(Abridged(header.text(), left), "c"));
  }
  return text;
}

}  // namespace landrace
