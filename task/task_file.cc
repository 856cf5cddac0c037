#include "task/task_file.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "task/compute.h"
#include "task/graph_rules.h"
#include "task/input_files.h"
#include "task/kernel_header.h"
#include "task/mistake.h"
#include "task/scalar_ops.h"
#include "task/source_text.h"
#include "task/user_code.h"
#include "task/views.h"

namespace landrace {
namespace front {
namespace {

// Of dims, inputs or outputs.
void CheckCount(const Yaml& section) {
  constexpr size_t kMaxEntries = 1000;
  if (section.items.size() > kMaxEntries) {
    FailAt(section.key_line, "'{}' has more than {} entries", section.key, kMaxEntries);
  }
}

Sizes ReadDims(const Yaml& section, const DimOverrides& overrides) {
  CheckCount(section);
  std::vector<std::string> names;
  for (const Yaml& dim : section.AsMap()) names.push_back(dim.key);
  for (const auto& entry : overrides) {
    if (section.Find(entry.first) == nullptr) {
      FailAt(section.key_line, "--set: {}", Unknown("dim", entry.first, names));
    }
  }
  Sizes dims;
  for (const Yaml& dim : section.AsMap()) {
    CheckIdentifier(dim.key, "dim", dim.key_line);
    if (dim.kind == Yaml::Kind::kMap) {
      FailAt(dim.key_line, "this version does not support run-time dims; give '{}' one size",
             dim.key);
    }
    const auto set = overrides.find(dim.key);
    const int64_t size = set != overrides.end() ? set->second : EvaluateInteger(dim, dims);
    dims[dim.key] = size;
  }
  return dims;
}

void ReadInputValues(const Yaml& entry, const Sizes& dims, TaskInput& input) {
  const auto read = [&](const Yaml& node) {
    return EvaluateScalar(node.AsText(), node.line, input.type.dtype, dims);
  };
  if (const Yaml* special = entry.Find("special")) input.special = read(*special);
  if (const Yaml* range = entry.Find("range")) {
    if (range->AsList().size() != 2) FailAt(range->line, "a range is two values: [low, high]");
    const Scalar low = read(range->items[0]);
    const Scalar high = read(range->items[1]);
    if (!std::isfinite(ScalarAs<double>(low)) || !std::isfinite(ScalarAs<double>(high)) ||
        low > high) {
      FailAt(range->line, "the range [{}, {}] must be finite, with the low end first",
             ScalarAs<double>(low), ScalarAs<double>(high));
    }
    input.range = {low, high};
  }
  const Yaml* value = entry.Find("value");
  if (value == nullptr) return;
  if (!input.type.shape.empty()) {
    FailAt(value->line, "only a scalar has a value, but '{}' is {}", input.name,
           input.type.ToString());
  }
  input.value = read(*value);
  if (input.range && !(input.range->first <= *input.value && *input.value <= input.range->second)) {
    FailAt(value->line, "the value of '{}' is outside its range", input.name);
  }
}

TaskInput ReadInput(const Yaml& entry, const Sizes& dims, InputFiles& files) {
  CheckIdentifier(entry.key, "input", entry.key_line);
  if (dims.contains(entry.key))
    FailAt(entry.key_line, "'{}' is both a dim and an input", entry.key);
  const bool long_form = entry.kind == Yaml::Kind::kMap;
  if (long_form) entry.AllowKeys({"type", "range", "special", "value", "file"}, {"strides"});
  if (long_form && entry.Find("file") != nullptr) {
    TaskInput input = files.Read(entry, dims);
    ReadInputValues(entry, dims, input);
    AtLine(entry.key_line, [&] { FitRangeToData(input); });
    return input;
  }
  const Yaml& type = long_form ? entry.Get("type", "an input") : entry;
  TaskInput input{.name = entry.key, .type = ParseTensorType(type, dims)};
  if (long_form) ReadInputValues(entry, dims, input);
  if (!input.value && type.text.find('[') == std::string::npos) {
    FailAt(type.line,
           "'{0}' needs a shape, as in {1}[n]; or, to be a scalar, {0}: {{type: {1}, value: 1}}",
           input.name, DTypeName(input.type.dtype));
  }
  return input;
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
    CheckCount(section);
    if (section.kind != Yaml::Kind::kMap) {
      for (const Yaml* name : section.AsList())
        AtLine(name->line, [&] { AddOutput(name->AsText()); });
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
    for (const Yaml* name : section.AsList())
      AtLine(name->line, [&] { AddUpdate(name->AsText()); });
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
    if (x.shape() != input.type.shape || !converts) {
      FailAt(scope_.at(name).line, "'{}' is {}, and cannot be updated with {}", name,
             input.type.ToString(), x.Describe());
    }
    if (!IsFloat(x.dtype())) x = Convert(x, dtype);
    task_.outputs.push_back({name, input.type, x.id, position});
  }

  Task& task_;
  GraphBuilder& graph_;
  const Scope& scope_;
};

void ReadGraph(const Yaml& root, Task& task) {
  GraphBuilder graph(task.inputs, ReadSwitch(root.Find("precision"), "f32", "tf32"));
  Scope scope = ScopeOf(task.dims);
  for (NodeId id = 0; id < std::ssize(task.inputs); ++id) {
    Tensor input(graph, id);
    input.is_scalar = task.inputs[id].value.has_value();
    scope[task.inputs[id].name].value = input;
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
  CheckCount(outputs);
  if (outputs.kind != Yaml::Kind::kMap && !outputs.AsList().empty()) {
    FailAt(outputs.line, "with 'reference', 'outputs' maps names to types, as in {y: f32[n]}");
  }
  for (const Yaml& entry : outputs.items) {
    CheckIdentifier(entry.key, "output", entry.key_line);
    AtLine(entry.key_line, [&] { CheckOutputName(task, entry.key); });
    if (entry.kind == Yaml::Kind::kMap) entry.AllowKeys({"type"}, {"strides"});
    const Yaml& type = entry.kind == Yaml::Kind::kMap ? entry.Get("type", "an output") : entry;
    task.outputs.push_back({entry.key, ParseTensorType(type, task.dims)});
    if (type.text.find('[') == std::string::npos) {
      FailAt(type.line, "'{0}' needs a shape, as in {1}[n] or {1}[1]", entry.key, type.text);
    }
  }
  for (const Yaml* name : Section(root, "updates").AsList()) {
    const int position = AtLine(name->line, [&] { return UpdatedInput(task, name->AsText()); });
    task.outputs.push_back({name->text, task.inputs[position].type, 0, position});
  }
  if (task.outputs.empty()) {
    FailAt(root.line, "a task needs 'outputs', as in {y: f32[n]}, or 'updates'");
  }
}

Task ReadTask(const Yaml& root, const std::string& file_name, const DimOverrides& overrides) {
  if (root.kind == Yaml::Kind::kNull) {
    FailAt(1, "the file is empty; a task needs 'inputs', 'compute' and 'outputs'");
  }
  CheckFormat(root);
  root.AllowKeys({"name", "dims", "inputs", "compute", "outputs", "updates", "precision",
                  "tolerance", "notes", "cache", "format", "reference", "include", "options",
                  "start"});
  Task task;
  const Yaml* name = root.Find("name");
  task.name = name != nullptr ? std::string(Trimmed(name->AsText()))
                              : AsUtf8(std::filesystem::path(file_name).stem().string());
  if (name != nullptr && task.name.empty()) FailAt(name->line, "the name is empty");
  task.dims = ReadDims(root.Find("dims") != nullptr ? *root.Find("dims") : Yaml(), overrides);
  const Yaml& inputs = root.Get("inputs", "a task");
  CheckCount(inputs);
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
    ReadGraph(root, task);
  }
  ReadUserCode(root, folder, task);
  return task;
}

}  // namespace
}  // namespace front

absl::StatusOr<Task> ParseTask(const std::string& text, const std::string& file_name,
                               const DimOverrides& overrides) {
  try {
    Task task =
        front::ReadTask(front::ParseYaml(front::NormalizeSource(text)), file_name, overrides);
    if (const absl::Status status = rules::Validate(task); !status.ok()) {
      return absl::InternalError(fmt::format("{}: {}", file_name, std::string(status.message())));
    }
    return task;
  } catch (const front::Mistake& mistake) {
    return mistake.ToStatus(file_name);
  }
}

absl::StatusOr<Task> LoadTask(const std::filesystem::path& file, const DimOverrides& overrides) {
  try {
    return ParseTask(front::ReadSource(file), file.string(), overrides);
  } catch (const front::Mistake& mistake) {
    return mistake.ToStatus(file.string());
  }
}

absl::StatusOr<std::vector<Task>> ParseTaskSizes(const std::string& text,
                                                 const std::string& file_name,
                                                 const DimOverrides& overrides) {
  LR_ASSIGN_OR_RETURN(Task task, ParseTask(text, file_name, overrides));
  return std::vector{std::move(task)};
}

absl::StatusOr<std::vector<Task>> LoadTaskSizes(const std::filesystem::path& file,
                                                const DimOverrides& overrides) {
  LR_ASSIGN_OR_RETURN(Task task, LoadTask(file, overrides));
  return std::vector{std::move(task)};
}

}  // namespace landrace
