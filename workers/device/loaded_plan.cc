#include "workers/device/loaded_plan.h"

#include <fmt/format.h>

#include "task/interpreter.h"
#include "task/task_proto.h"

namespace landrace {
namespace {

// Null for a tensor.
std::optional<DType> ScalarType(const Task& task, const proto::Argument& argument) {
  if (argument.has_literal()) return static_cast<DType>(argument.literal().dtype());
  for (const TaskInput& input : task.inputs) {
    if (input.name == argument.scalar_input()) return input.type.dtype;
  }
  return std::nullopt;
}

bool Accepts(const proto::Parameter& parameter, std::optional<DType> scalar) {
  const int bytes = scalar ? ByteSize(*scalar) : 8;
  if (parameter.bytes() != 0 && parameter.bytes() != bytes) return false;
  // The 16-bit floats travel as their bits.
  const bool real = scalar == DType::kF32 || scalar == DType::kF64;
  switch (parameter.kind()) {
    case proto::Parameter::KIND_POINTER:
      return !scalar;
    case proto::Parameter::KIND_INTEGER:
      return scalar && !real;
    case proto::Parameter::KIND_FLOAT:
      return real;
    case proto::Parameter::KIND_INTEGER_OR_POINTER:
      return !real;
    case proto::Parameter::KIND_LOCAL_POINTER:
      return false;
    default:
      return scalar || parameter.bytes() == 8;
  }
}

std::string DescribeParameter(const proto::Parameter& parameter) {
  switch (parameter.kind()) {
    case proto::Parameter::KIND_POINTER:
      return "a pointer";
    case proto::Parameter::KIND_INTEGER:
      return fmt::format("an integer of {} bytes", parameter.bytes());
    case proto::Parameter::KIND_FLOAT:
      return fmt::format("a float of {} bytes", parameter.bytes());
    case proto::Parameter::KIND_INTEGER_OR_POINTER:
      return "a pointer or an integer of 8 bytes";
    case proto::Parameter::KIND_LOCAL_POINTER:
      return "a __local pointer, which a launch cannot pass; declare the array in the kernel";
    default:
      return parameter.bytes() == 0 ? "a value"
                                    : fmt::format("a value of {} bytes", parameter.bytes());
  }
}

}  // namespace

std::string ScalarBytes(DType dtype, const Scalar& value) {
  HostTensor tensor{.type = {.dtype = dtype}};
  if (IsFloat(dtype)) {
    tensor.reals = {ScalarAs<double>(value)};
  } else {
    tensor.integers = {ScalarAs<int64_t>(value)};
  }
  return Encode(tensor);
}

std::string PlaceOf(const proto::LaunchPlan& plan, const proto::Launch& launch) {
  if (plan.file_name().empty()) return fmt::format("line {}", launch.line());
  return fmt::format("{}:{}", plan.file_name(), launch.line());
}

absl::Status InFileOf(const proto::LaunchPlan& plan, const absl::Status& status) {
  if (status.ok() || plan.file_name().empty()) return status;
  return {status.code(), fmt::format("{}: {}", plan.file_name(), std::string(status.message()))};
}

absl::Status CheckSignatures(const Task& task, const proto::LaunchPlan& plan,
                             const proto::Binary& binary) {
  for (const proto::Launch& launch : plan.launches()) {
    const proto::Entry& entry = binary.entries().at(launch.kernel());
    const std::string where =
        fmt::format("{}: kernel `{}`", PlaceOf(plan, launch), launch.kernel());
    if (entry.parameters_size() != launch.args_size()) {
      return absl::FailedPreconditionError(
          fmt::format("{} takes {} arguments, but its launch passes {}", where,
                      entry.parameters_size(), launch.args_size()));
    }
    for (int i = 0; i < launch.args_size(); ++i) {
      const std::optional<DType> scalar = ScalarType(task, launch.args(i));
      if (Accepts(entry.parameters(i), scalar)) continue;
      const std::string given = scalar ? fmt::format("a scalar of type {}", DTypeName(*scalar))
                                       : fmt::format("the tensor `{}`", launch.args(i).tensor());
      return absl::FailedPreconditionError(
          fmt::format("{} is given {} as argument {}, where it takes {}", where, given, i + 1,
                      DescribeParameter(entry.parameters(i))));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<LoadedPlan>> LoadedPlan::Load(Device& device, const Task& task,
                                                             const proto::LaunchPlan& plan,
                                                             const proto::Binary& binary) {
  LR_RETURN_IF_ERROR(CheckSignatures(task, plan, binary));
  LR_ASSIGN_OR_RETURN(auto module, device.Load(binary));
  return std::unique_ptr<LoadedPlan>(new LoadedPlan(device, plan, std::move(module)));
}

absl::Status LoadedPlan::Queue(const Bindings& bindings) const {
  for (const std::string& name : plan_.zero()) {
    LR_RETURN_IF_ERROR(device_.Fill(std::get<Span>(bindings.at(name)), 0));
  }
  for (const proto::Launch& launch : plan_.launches()) {
    std::vector<LaunchArgument> arguments;
    for (const proto::Argument& argument : launch.args()) {
      if (argument.has_literal()) {
        arguments.emplace_back(ScalarBytes(static_cast<DType>(argument.literal().dtype()),
                                           FromProto(argument.literal().value())));
      } else {
        arguments.push_back(
            bindings.at(argument.has_tensor() ? argument.tensor() : argument.scalar_input()));
      }
    }
    LR_RETURN_IF_ERROR(module_->Launch(launch, arguments));
  }
  return absl::OkStatus();
}

}  // namespace landrace
