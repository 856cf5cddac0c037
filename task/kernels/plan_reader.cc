#include "task/kernels/plan_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "task/declarations.h"
#include "task/formula.h"
#include "task/graph_rules.h"
#include "task/kernels/kernel_header.h"
#include "task/mistake.h"
#include "task/source_text.h"
#include "task/task_proto.h"
#include "task/tokens.h"

namespace landrace::front {
namespace {

using Triple = std::array<int64_t, 3>;
using Extents = std::array<proto::Extent, 3>;

class PlanReader {
 public:
  PlanReader(const KernelSource& source, const Task& task, const proto::Device& device,
             const Sizes& sizes)
      : source_(source),
        task_(task),
        device_(device),
        opencl_(device.target() == proto::TARGET_OPENCL),
        sizes_(sizes),
        run_time_(task.run_time ? task.run_time->name() : "") {}

  proto::LaunchPlan Read(const Yaml& header) {
    RefuseRunTimeDim(Section(header, "params"));
    RefuseRunTimeDim(Section(header, "require"));
    for (const TaskInput& input : task_.inputs) {
      roles_[input.name] = input.value ? Role::kScalar : Role::kInput;
    }
    for (const TaskOutput& output : task_.outputs) roles_.emplace(output.name, Role::kWritten);
    for (const Yaml& scratch : Section(header, "scratch").AsMap()) ReadScratch(scratch);
    for (const Yaml* name : Section(header, "zero").AsList()) ReadZero(*name);
    ReadLaunches(header.Get("launch", "the header"));
    return std::move(plan_);
  }

 private:
  enum class Role { kScalar, kInput, kWritten };

  void RefuseRunTimeDim(const Yaml& entry) const {
    if (run_time_.empty() || !WordsIn(entry).contains(run_time_)) return;
    FailAt(entry.line,
           "'{0}' is known only at run time; it can be used in 'grid' and 'scratch', and passed as "
           "i32({0}) or i64({0})",
           run_time_);
  }

  // Its values at the task's own size, and at the ends of the run-time dim's interval.
  std::vector<int64_t> ValuesOf(const proto::Extent& extent, int line) const {
    std::vector<int64_t> values = {extent.size()};
    if (!extent.has_formula()) return values;
    for (const int64_t size : {task_.run_time->low(), task_.run_time->high()}) {
      const std::optional<int64_t> value = EvaluateFormula(extent.formula(), size);
      if (!value) {
        Refuse(line, "with {} = {}, a size overflows, or divides with a negative number or by zero",
               run_time_, size);
      }
      values.push_back(*value);
    }
    return values;
  }

  void ReadScratch(const Yaml& entry) {
    CheckIdentifier(entry.key, "scratch", entry.key_line);
    if (!roles_.emplace(entry.key, Role::kWritten).second) {
      FailAt(entry.key_line, "the scratch '{}' has the name of an input or output", entry.key);
    }
    std::vector<proto::Extent> extents;
    const TensorType type = ParseTensorType(entry, sizes_, run_time_, &extents);
    for (const proto::Extent& extent : extents) ValuesOf(extent, entry.line);
    const int64_t limit = device_.max_allocation_bytes();
    if (limit > 0 && type.bytes() > limit) {
      Refuse(entry.line, "the scratch '{}' needs {} bytes, but the device allows {}", entry.key,
             type.bytes(), limit);
    }
    proto::Scratch& scratch = *plan_.add_scratch();
    scratch.set_name(entry.key);
    *scratch.mutable_type() = ToProto(type);
    *scratch.mutable_type()->mutable_shape() = {extents.begin(), extents.end()};
  }

  Role RoleOf(const Yaml& name) const {
    const auto found = roles_.find(name.AsText());
    if (found == roles_.end()) FailAt(name.line, Unknown("tensor", name.text, KeysOf(roles_)));
    return found->second;
  }

  void ReadZero(const Yaml& name) {
    if (RoleOf(name) != Role::kWritten) {
      FailAt(name.line, "'{}' is an input; only outputs and scratch can be zeroed", name.text);
    }
    if (touched_.insert(name.text).second) plan_.add_zero(name.text);
  }

  void ReadLaunches(const Yaml& launches) {
    if (launches.kind == Yaml::Kind::kMap) {
      ReadLaunch(launches);
    } else {
      for (const Yaml* launch : launches.AsList()) ReadLaunch(*launch);
    }
    if (plan_.launches().empty()) FailAt(launches.key_line, "'launch' lists no kernel");
    for (const TaskOutput& output : task_.outputs) {
      if (!touched_.contains(output.name)) {
        FailAt(launches.key_line, "the output '{}' is not passed to any launch", output.name);
      }
    }
  }

  void ReadLaunch(const Yaml& entry) {
    entry.AllowKeys({"kernel", "grid", "block", "args", "shared", "cluster", "cooperative"});
    for (const Yaml& setting : entry.items) {
      if (setting.key != "grid" && setting.key != "args") RefuseRunTimeDim(setting);
    }
    proto::Launch& launch = *plan_.add_launches();
    launch.set_line(entry.line);
    launch.set_kernel(ReadKernelName(entry.Get("kernel", "a launch")));
    for (const Yaml* argument : entry.Get("args", "a launch").AsList()) {
      ReadArgument(*argument, *launch.add_args());
    }
    const int64_t most_blocks = opencl_ ? INT32_MAX : 65535;
    const Extents grid =
        ReadExtents(entry.Get("grid", "a launch"), {INT32_MAX, most_blocks, most_blocks});
    *launch.mutable_grid() = {grid.begin(), grid.end()};
    ReadBlock(entry.Get("block", "a launch"), launch);
    if (const Yaml* shared = entry.Find("shared")) ReadShared(*shared, launch);
    if (const Yaml* cluster = entry.Find("cluster")) ReadCluster(*cluster, grid, launch);
    if (const Yaml* cooperative = entry.Find("cooperative");
        cooperative != nullptr && cooperative->AsBool()) {
      CheckCudaOnly(*cooperative);
      launch.set_cooperative(true);
    }
  }

  // Puts in the values of dims and params, so that the name stands on its own.
  std::string ReadKernelName(const Yaml& entry) const {
    std::string name;
    std::string function;
    bool in_arguments = false;
    for (Tokens tokens(entry.AsText(), entry.line); tokens.Peek().kind != Token::Kind::kEnd;) {
      const Token& token = tokens.Next();
      const bool is_word = token.kind == Token::Kind::kName || token.kind == Token::Kind::kNumber;
      in_arguments |= token.Is("<");
      const bool allowed =
          in_arguments
              ? is_word || (token.kind == Token::Kind::kSymbol &&
                            token.text.find_first_not_of("<>(),:+-*/%=!&|?") == std::string::npos)
              : token.kind == Token::Kind::kName || token.Is(":");
      if (!allowed) FailAt(entry.line, "{} is not the name of a kernel", Quoted(entry.text));
      if (is_word && !in_arguments) function = token.text;
      if (is_word && !name.empty() && IsWordEnd(name.back())) name += ' ';
      const auto size = sizes_.find(token.text);
      name += in_arguments && size != sizes_.end() ? std::to_string(size->second) : token.text;
      if (token.Is(",")) name += ' ';
    }
    const bool plain = rules::IsIdentifier(name);
    if (function.empty() || (opencl_ && !plain) || name.find(' ') < name.find('<') ||
        name.find("//") != std::string::npos || name.find("/*") != std::string::npos) {
      FailAt(entry.line, "{} is not the name of {} kernel", Quoted(entry.text),
             opencl_ ? "an OpenCL" : "a");
    }
    if (!source_.MayDefine(function) && !source_.KernelNames().empty()) {
      FailAt(entry.line, Unknown("kernel", function, source_.KernelNames()));
    }
    return name.substr(0, name.find('<')) == function ? source_.NamespaceOf(function) + name : name;
  }

  static bool IsWordEnd(char c) { return rules::IsIdentifier(std::string{'_', c}); }

  void ReadArgument(const Yaml& entry, proto::Argument& argument) {
    const std::string_view text = entry.AsText();
    const size_t open = text.find('(');
    if (open != std::string_view::npos && text.ends_with(')')) {
      const DType dtype = ParseElementType(Trimmed(text.substr(0, open)), entry.line);
      const std::string_view inside = text.substr(open + 1, text.size() - open - 2);
      argument.mutable_literal()->set_dtype(static_cast<proto::DType>(dtype));
      *argument.mutable_literal()->mutable_value() =
          ToProto(EvaluateScalar(inside, entry.line, dtype, sizes_));
      ReadFormula(entry, inside, dtype, *argument.mutable_literal());
    } else if (!roles_.contains(entry.text) &&
               (sizes_.contains(entry.text) || !rules::IsIdentifier(text))) {
      FailAt(entry.line, "the argument {} needs a type: write {}", Quoted(text),
             Quoted(fmt::format("{}({})", text.find('.') == std::string_view::npos ? "i32" : "f32",
                                text)));
    } else if (RoleOf(entry) == Role::kScalar) {
      argument.set_scalar_input(entry.text);
    } else {
      argument.set_tensor(entry.text);
      touched_.insert(entry.text);
    }
  }

  void ReadFormula(const Yaml& entry, std::string_view text, DType dtype,
                   proto::Literal& literal) const {
    if (dtype != DType::kI32 && dtype != DType::kI64) return RefuseRunTimeDim(entry);
    const proto::Extent extent = EvaluateExtent(text, entry.line, sizes_, run_time_);
    if (!extent.has_formula()) return;
    for (const int64_t value : ValuesOf(extent, entry.line)) {
      if (dtype == DType::kI32 && value != static_cast<int32_t>(value)) {
        Refuse(entry.line, "{} reaches {}, which does not fit i32", Quoted(text), value);
      }
    }
    *literal.mutable_formula() = extent.formula();
  }

  Extents ReadExtents(const Yaml& entry, const Triple& limits) const {
    const std::vector<const Yaml*> items = entry.AsList();
    if (items.empty() || items.size() > 3) {
      FailAt(entry.line, "'{}' takes one to three sizes, but has {}", entry.key, items.size());
    }
    Extents extents;
    for (proto::Extent& extent : extents) extent.set_size(1);
    for (size_t axis = 0; axis < items.size(); ++axis) {
      extents[axis] = EvaluateExtent(items[axis]->AsText(), items[axis]->line, sizes_, run_time_);
      for (const int64_t size : ValuesOf(extents[axis], entry.line)) {
        if (size >= 1 && size <= limits[axis]) continue;
        Refuse(entry.line, "{}.{} {} {}, but the device allows 1 to {}", entry.key, "xyz"[axis],
               size == extents[axis].size() ? "is" : "reaches", size, limits[axis]);
      }
    }
    return extents;
  }

  Triple ReadTriple(const Yaml& entry, const Triple& limits) const {
    const Extents extents = ReadExtents(entry, limits);
    return {extents[0].size(), extents[1].size(), extents[2].size()};
  }

  void ReadBlock(const Yaml& entry, proto::Launch& launch) const {
    const int64_t limit = std::min(device_.max_threads_per_block(), 1 << 20);
    const Triple block = ReadTriple(entry, {limit, limit, opencl_ ? limit : 64});
    const int64_t threads = block[0] * block[1] * block[2];
    if (threads > limit) {
      Refuse(entry.line, "the block has {} threads, but the device allows {}", threads, limit);
    }
    for (int64_t size : block) launch.add_block(static_cast<int32_t>(size));
  }

  void ReadShared(const Yaml& entry, proto::Launch& launch) const {
    const int64_t bytes = EvaluateInteger(entry, sizes_);
    if (bytes != 0) CheckCudaOnly(entry);
    if (bytes < 0 || bytes > device_.max_shared_per_block()) {
      Refuse(entry.line, "the launch asks for {} bytes of shared memory, but the device allows {}",
             bytes, device_.max_shared_per_block());
    }
    launch.set_shared_bytes(bytes);
  }

  void ReadCluster(const Yaml& entry, const Extents& grid, proto::Launch& launch) const {
    const Triple cluster = ReadTriple(entry, {65535, 65535, 65535});
    const int64_t blocks = cluster[0] * cluster[1] * cluster[2];
    if (blocks == 1) return;
    CheckCudaOnly(entry);
    if (blocks > device_.max_cluster_size()) {
      Refuse(entry.line, "the cluster has {} blocks, but the device allows {}", blocks,
             device_.max_cluster_size());
    }
    for (size_t axis = 0; axis < 3; ++axis) {
      for (const int64_t size : ValuesOf(grid[axis], entry.line)) {
        if (size % cluster[axis] == 0) continue;
        Refuse(entry.line, "grid.{0} is {1}, which is not a multiple of cluster.{0}, {2}",
               "xyz"[axis], size, cluster[axis]);
      }
      launch.add_cluster(static_cast<int32_t>(cluster[axis]));
    }
  }

  void CheckCudaOnly(const Yaml& entry) const {
    if (!opencl_) return;
    FailAt(entry.key_line, "'{}' is for CUDA only{}", entry.key,
           entry.key == "shared" ? "; in OpenCL, declare a __local array in the kernel" : "");
  }

  const KernelSource& source_;
  const Task& task_;
  const proto::Device& device_;
  bool opencl_;
  const Sizes& sizes_;
  std::string run_time_;  // The name of the run-time dim, if there is one.
  std::map<std::string, Role> roles_;
  std::set<std::string> touched_;  // Tensors that are zeroed or passed to a launch.
  proto::LaunchPlan plan_;
};

}  // namespace

proto::LaunchPlan ReadLaunchPlan(const Yaml& header, const KernelSource& source, const Task& task,
                                 const proto::Device& device, const Sizes& sizes) {
  return PlanReader(source, task, device, sizes).Read(header);
}

}  // namespace landrace::front
