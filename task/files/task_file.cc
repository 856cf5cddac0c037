#include "task/files/task_file.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "task/compute.h"
#include "task/declarations.h"
#include "task/files/input_reader.h"
#include "task/files/run_time_dim.h"
#include "task/files/user_code.h"
#include "task/graph_rules.h"
#include "task/kernels/kernel_header.h"
#include "task/mistake.h"
#include "task/names.h"
#include "task/scalar_ops.h"
#include "task/size_rules.h"
#include "task/source_text.h"
#include "task/strides.h"
#include "task/views.h"

namespace landrace {
namespace front {
namespace {

// Each of `outputs: y, z`, and of a list.
std::vector<Yaml> ListedNames(const Yaml& section) {
  std::vector<Yaml> names;
  for (const Yaml* item : section.AsList()) {
    for (const std::string_view name : SplitAt(item->AsText(), ',')) {
      if (names.size() == rules::kMaxEntries) {
        FailAt(section.key_line, "'{}' has more than {} entries", section.key, rules::kMaxEntries);
      }
      names.push_back({.line = item->line, .text = std::string(Trimmed(name))});
    }
  }
  return names;
}

// A run-time dim goes into `range`, and takes its largest size to tune at.
Sizes ReadDims(const Yaml& section, const DimOverrides& overrides, std::optional<DimRange>& range) {
  std::vector<std::string> names;
  for (const Yaml& dim : section.AsMap()) names.push_back(dim.key);
  DimOverrides given;
  for (const auto& [name, size] : overrides) {
    const std::string spelt = AsciiName(name);
    if (std::none_of(names.begin(), names.end(),
                     [&](const std::string& dim) { return AsciiName(dim) == spelt; })) {
      FailAt(section.key_line, "--set: {}", Unknown("dim", name, names));
    }
    given[spelt] = size;
  }
  Sizes dims;
  for (const Yaml& dim : section.AsMap()) {
    CheckTaskName(dim.key, "dim", dim.key_line);
    std::optional<int64_t> size;
    if (const auto set = given.find(AsciiName(dim.key)); set != given.end()) size = set->second;
    if (dim.kind == Yaml::Kind::kMap) {
      if (range)
        FailAt(dim.key_line, "a task can have one run-time dim, and has '{}' already", range->name);
      range = ReadDimRange(dim, dims, size);
      size = range->tune_at.back();
    }
    if (!size) size = EvaluateInteger(dim, dims);
    dims[dim.key] = *size;
  }
  return dims;
}

// One of two words; true for the second.
bool ReadSwitch(const Yaml* entry, const std::string& off, const std::string& on) {
  if (entry == nullptr) return false;
  std::string word = absl::AsciiStrToLower(entry->AsText());
  if (const auto dtype = DTypeFromAlias(word)) word = DTypeName(*dtype);
  if (word != off && word != on) FailAt(entry->line, Unknown(entry->key, entry->text, {off, on}));
  return word == on;
}

Tolerance ReadTolerance(const Yaml& entry) {
  const auto read = [](const Yaml* node) -> std::optional<double> {
    if (node == nullptr) return std::nullopt;
    if (node->AsText().ends_with('%')) FailAt(node->line, "a tolerance is a fraction: 0.01 for 1%");
    const double bound = EvaluateReal(node->AsText(), node->line, {});
    if (!(bound >= 0 && bound < 1))
      FailAt(node->line, "a tolerance is relative: at least 0 and below 1");
    return bound;
  };
  if (entry.kind != Yaml::Kind::kMap) return {read(&entry), read(&entry)};
  entry.AllowKeys({"l2", "element"});
  return {read(entry.Find("l2")), read(entry.Find("element"))};
}

std::string ReadNotes(const Yaml& entry) {
  std::string notes;
  for (const Yaml* note : entry.AsList()) notes += (notes.empty() ? "" : "\n") + note->AsText();
  return notes;
}

void RunComputeSection(const Yaml& section, GraphBuilder& graph, Scope& scope) {
  for (const Yaml* block : section.AsList()) {
    if (block->block_style == '>') {
      FailAt(block->line, "'>' would join these lines into one; write 'compute: |'");
    }
    try {
      RunCompute(block->AsText(), block->line + (block->block_style != 0 ? 1 : 0), graph, scope);
    } catch (const Mistake& mistake) {
      const bool folded =
          block == &section && block->block_style == 0 && block->line > block->key_line;
      FailAt(mistake.line, "{}{}", mistake.what(),
             folded ? " (YAML joins lines into one unless they follow 'compute: |')" : "");
    }
  }
}

std::optional<int> InputPosition(const Task& task, const std::string& name) {
  for (int position = 0; position < std::ssize(task.inputs); ++position) {
    if (task.inputs[position].name == name) return position;
  }
  return std::nullopt;
}

void CheckListedOnce(const Task& task, const std::string& name) {
  for (const TaskOutput& output : task.outputs) {
    if (output.name == name) Fail("'{}' is listed twice", name);
  }
}

void CheckOutputName(const Task& task, const std::string& name) {
  if (InputPosition(task, name)) {
    Fail(
        "'{}' is an input; to change it in place list it under 'updates', or else give the "
        "result another name",
        name);
  }
  if (task.dims.contains(name)) Fail("'{}' is both a dim and an output", name);
  CheckListedOnce(task, name);
}

// The position of an input that is listed under `updates`.
int UpdatedInput(const Task& task, const std::string& name) {
  const std::optional<int> position = InputPosition(task, name);
  if (!position) {
    std::vector<std::string> names;
    for (const TaskInput& input : task.inputs) names.push_back(input.name);
    Fail(Unknown("input", name, names));
  }
  if (task.inputs[*position].value) {
    Fail("the scalar '{}' is passed by value, so it cannot be updated", name);
  }
  CheckListedOnce(task, name);
  return *position;
}

class OutputReader {
 public:
  OutputReader(Task& task, GraphBuilder& graph, const Scope& scope)
      : task_(task), graph_(graph), scope_(scope) {}

  void ReadOutputs(const Yaml& section) {
    if (section.kind != Yaml::Kind::kMap) {
      for (const Yaml& name : ListedNames(section))
        AtLine(name.line, [&] { AddOutput(name.text); });
      return;
    }
    for (const Yaml& entry : section.items) {
      AtLine(entry.key_line, [&] {
        AddOutput(entry.key);
        CheckDeclaredType(entry, task_.outputs.back());
      });
    }
  }

  void ReadUpdates(const Yaml& section) {
    for (const Yaml& name : ListedNames(section)) AtLine(name.line, [&] { AddUpdate(name.text); });
  }

 private:
  Tensor Result(const std::string& name) const {
    const auto found = scope_.find(name);
    if (found == scope_.end()) {
      std::vector<std::string> assigned;
      for (const auto& [other, variable] : scope_) {
        if (variable.line > 0) assigned.push_back(other);
      }
      Fail("compute never assigns it: {}", Unknown("output", name, assigned));
    }
    if (found->second.line == 0) Fail("compute never assigns '{}'", name);
    const Tensor x =
        AtLine(found->second.line, [&] { return found->second.value.AsTensor(graph_); });
    if (!rules::Fits(x.shape(), rules::kMaxStoredElements)) {
      Fail("'{}' is {}, which is over the limit of 2^40 elements", name, x.Describe());
    }
    return x;
  }

  void AddOutput(const std::string& name) {
    CheckOutputName(task_, name);
    const Tensor x = Result(name);
    task_.outputs.push_back({name, {OutputType(x), x.shape()}, x.id});
  }

  void CheckDeclaredType(const Yaml& entry, const TaskOutput& output) const {
    if (entry.kind == Yaml::Kind::kMap) entry.AllowKeys({"type"}, {"strides"});
    const Yaml& written = entry.kind == Yaml::Kind::kMap ? entry.Get("type", "an output") : entry;
    const TensorType declared = ParseTensorType(written, task_.dims);
    const bool same_count = declared.elements() == output.type.elements();
    const bool shape_holds = written.text.find('[') == std::string::npos ||
                             declared.shape == output.type.shape ||
                             (same_count && declared.elements() == 1);
    if (shape_holds && declared.dtype == output.type.dtype) return;
    const std::string hint = shape_holds ? fmt::format("; to convert it, end with {0} = {1}({0})",
                                                       output.name, DTypeName(declared.dtype))
                             : same_count && declared.shape.size() < output.type.shape.size()
                                 ? "; reductions keep their axes unless given keepdim=False"
                                 : "";
    Fail("'{}' is declared as {}, but compute gives {}{}", output.name, Quoted(written.text),
         output.type.ToString(), hint);
  }

  void AddUpdate(const std::string& name) {
    const int position = UpdatedInput(task_, name);
    const TaskInput& input = task_.inputs[position];
    Tensor x = Result(name);
    const DType dtype = input.type.dtype;
    const bool converts =
        IsFloat(dtype) || x.dtype() == dtype || (IsInteger(dtype) && !IsFloat(x.dtype()));
    if (x.shape() != VisibleShape(input) || !converts) {
      FailAt(scope_.at(name).line, "'{}' is {}, and cannot be updated with {}", name,
             TensorType{dtype, VisibleShape(input)}.ToString(), x.Describe());
    }
    x = AsStored(x, input);
    if (!IsFloat(x.dtype())) x = Convert(x, dtype);
    task_.outputs.push_back({name, input.type, x.id, position});
  }

  Task& task_;
  GraphBuilder& graph_;
  const Scope& scope_;
};

void ReadGraph(const Yaml& root, bool run_time, Task& task) {
  GraphBuilder graph(task.inputs, ReadSwitch(root.Find("precision"), "f32", "tf32"));
  if (run_time) graph.KeepWholeSlices();
  Scope scope = ScopeOf(task.dims);
  for (NodeId id = 0; id < std::ssize(task.inputs); ++id) {
    Tensor input(graph, id);
    input.is_scalar = task.inputs[id].value.has_value();
    scope[task.inputs[id].name].value = AsVisible(input, task.inputs[id]);
  }
  RunComputeSection(root.Get("compute", "a task"), graph, scope);
  OutputReader reader(task, graph, scope);
  const Yaml* outputs = root.Find("outputs");
  if (outputs != nullptr) reader.ReadOutputs(*outputs);
  if (const Yaml* updates = root.Find("updates")) reader.ReadUpdates(*updates);
  if (task.outputs.empty()) {
    FailAt(outputs != nullptr ? outputs->key_line : root.line,
           "a task needs 'outputs': a list of names that compute assigns");
  }
  graph.Finish(task);
}

// The outputs of a task with a reference, which has no graph to give their types.
void ReadDeclaredOutputs(const Yaml& root, Task& task) {
  if (const Yaml* compute = root.Find("compute")) {
    FailAt(compute->key_line,
           "a task has 'compute' or 'reference', not both; to keep 'compute' as the truth and "
           "begin from your kernel, list it under 'start'");
  }
  if (ReadSwitch(root.Find("precision"), "f32", "tf32")) {
    FailAt(root.Find("precision")->line,
           "'precision' applies to the products of 'compute'; with 'reference', set 'tolerance'");
  }
  const Yaml& outputs = Section(root, "outputs");
  if (outputs.kind != Yaml::Kind::kMap && !outputs.AsList().empty()) {
    FailAt(outputs.line, "with 'reference', 'outputs' maps names to types, as in {y: f32[n]}");
  }
  for (const Yaml& entry : outputs.items) {
    CheckTaskName(entry.key, "output", entry.key_line);
    AtLine(entry.key_line, [&] { CheckOutputName(task, entry.key); });
    if (entry.kind == Yaml::Kind::kMap) entry.AllowKeys({"type"}, {"strides"});
    const Yaml& type = entry.kind == Yaml::Kind::kMap ? entry.Get("type", "an output") : entry;
    task.outputs.push_back({entry.key, ParseTensorType(type, task.dims)});
    if (type.text.find('[') == std::string::npos) {
      FailAt(type.line, "'{0}' needs a shape, as in {1}[n] or {1}[1]", entry.key, type.text);
    }
  }
  for (const Yaml& name : ListedNames(Section(root, "updates"))) {
    const int position = AtLine(name.line, [&] { return UpdatedInput(task, name.text); });
    task.outputs.push_back({name.text, task.inputs[position].type, 0, position});
  }
  if (task.outputs.empty()) {
    FailAt(root.line, "a task needs 'outputs', as in {y: f32[n]}, or 'updates'");
  }
}

void CheckKeys(const Yaml& root) {
  if (root.kind == Yaml::Kind::kNull) {
    FailAt(1, "the file is empty; a task needs 'inputs', 'compute' and 'outputs'");
  }
  CheckFormat(root);
  root.AllowKeys({"name", "dims", "inputs", "compute", "outputs", "updates", "precision",
                  "tolerance", "notes", "cache", "format", "reference", "include", "options",
                  "start"});
  for (const Yaml& section : root.items) {
    const bool is_text = section.key == "compute" || section.key == "notes";
    if (!is_text && section.items.size() > rules::kMaxEntries) {
      FailAt(section.key_line, "'{}' has more than {} entries", section.key, rules::kMaxEntries);
    }
  }
}

Task ReadTask(const Yaml& root, const std::string& file_name, Sizes dims, bool run_time) {
  Task task{.dims = std::move(dims)};
  const Yaml* name = root.Find("name");
  task.name = name != nullptr ? std::string(Trimmed(name->AsText()))
                              : AsUtf8(std::filesystem::path(file_name).stem().string());
  if (name != nullptr && task.name.empty()) FailAt(name->line, "the name is empty");
  const Yaml& inputs = root.Get("inputs", "a task");
  const std::filesystem::path folder = std::filesystem::path(file_name).parent_path();
  InputFiles files(folder);
  for (const Yaml& input : inputs.AsMap()) {
    task.inputs.push_back(ReadInput(input, task.dims, files));
  }
  if (const Yaml* tolerance = root.Find("tolerance")) task.tolerance = ReadTolerance(*tolerance);
  if (const Yaml* notes = root.Find("notes")) task.notes = ReadNotes(*notes);
  task.warm_cache = ReadSwitch(root.Find("cache"), "cold", "warm");
  if (root.Find("reference") != nullptr) {
    ReadDeclaredOutputs(root, task);
  } else {
    ReadGraph(root, run_time, task);
  }
  AtLine(inputs.key_line, [&] { SpellNamesInAscii(task); });
  ReadUserCode(root, folder, task);
  if (const absl::Status status = rules::Validate(task); !status.ok()) {
    throw Mistake(0, std::string(status.message()), absl::StatusCode::kInternal);
  }
  return task;
}

// With `whole_range`, one task serves all of a run-time dim's range.
std::vector<Task> ReadTasks(const std::string& text, const std::string& file_name,
                            const DimOverrides& overrides, bool whole_range) {
  const Yaml root = ParseYaml(NormalizeSource(text));
  CheckKeys(root);
  const Yaml& section = Section(root, "dims");
  std::optional<DimRange> range;
  Sizes dims = ReadDims(section, overrides, range);
  if (!range) return {ReadTask(root, file_name, std::move(dims), false)};
  if (whole_range) range->tune_at = {range->tune_at.back()};
  // Read as a fixed dim, it may take a size just outside its range.
  Yaml fixed = section;
  for (Yaml& dim : fixed.items) {
    if (AsciiName(dim.key) == range->name) dim.kind = Yaml::Kind::kText;
  }
  return TasksOverRange(*range, [&](int64_t size) {
    DimOverrides at;
    for (const auto& [name, given] : overrides) at[AsciiName(name)] = given;
    at[range->name] = size;
    std::optional<DimRange> none;
    return ReadTask(root, file_name, ReadDims(fixed, at, none), true);
  });
}

template <typename Read>
absl::StatusOr<std::invoke_result_t<Read>> InFile(const std::string& file_name, const Read& read) {
  try {
    return read();
  } catch (const Mistake& mistake) {
    return mistake.ToStatus(file_name);
  }
}

}  // namespace
}  // namespace front

absl::StatusOr<Task> ParseTask(const std::string& text, const std::string& file_name,
                               const DimOverrides& overrides) {
  return front::InFile(
      file_name, [&] { return std::move(front::ReadTasks(text, file_name, overrides, true)[0]); });
}

absl::StatusOr<Task> LoadTask(const std::filesystem::path& file, const DimOverrides& overrides) {
  LR_ASSIGN_OR_RETURN(const std::string text,
                      front::InFile(file, [&] { return front::ReadSource(file); }));
  return ParseTask(text, file, overrides);
}

absl::StatusOr<std::vector<Task>> ParseTaskSizes(const std::string& text,
                                                 const std::string& file_name,
                                                 const DimOverrides& overrides) {
  return front::InFile(file_name,
                       [&] { return front::ReadTasks(text, file_name, overrides, false); });
}

absl::StatusOr<std::vector<Task>> LoadTaskSizes(const std::filesystem::path& file,
                                                const DimOverrides& overrides) {
  LR_ASSIGN_OR_RETURN(const std::string text,
                      front::InFile(file, [&] { return front::ReadSource(file); }));
  return ParseTaskSizes(text, file, overrides);
}

}  // namespace landrace
