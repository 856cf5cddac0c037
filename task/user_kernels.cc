#include "task/user_kernels.h"

#include <fmt/format.h>

#include "absl/strings/ascii.h"

namespace landrace {
namespace {

template <typename Files>
std::vector<proto::Kernel> KernelsFor(const Files& files, proto::Target target) {
  std::vector<proto::Kernel> kernels;
  for (const proto::KernelFile& given : files) {
    if (TargetOfFile(given.file().name()) != target) continue;
    proto::Kernel& kernel = kernels.emplace_back();
    kernel.set_target(target);
    kernel.set_source(given.file().text());
    kernel.set_file_name(given.file().name());
    *kernel.mutable_headers() = given.headers();
  }
  return kernels;
}

}  // namespace

std::string_view TargetLabel(proto::Target target) {
  return target == proto::TARGET_CUDA ? "CUDA" : "OpenCL";
}

proto::Target TargetOfFile(std::string_view name) {
  return absl::AsciiStrToLower(std::string(name)).ends_with(".cl") ? proto::TARGET_OPENCL
                                                                   : proto::TARGET_CUDA;
}

absl::Status CheckReferenceFor(const Task& task, proto::Target target) {
  if (task.has_graph() || ReferenceFor(task, target)) return absl::OkStatus();
  return absl::FailedPreconditionError(
      fmt::format("the task has no reference for {}, which would be a {} file", TargetLabel(target),
                  target == proto::TARGET_CUDA ? ".cu" : ".cl"));
}

std::optional<proto::Kernel> ReferenceFor(const Task& task, proto::Target target) {
  std::vector<proto::Kernel> kernels = KernelsFor(task.references, target);
  if (kernels.empty()) return std::nullopt;
  return std::move(kernels[0]);
}

std::vector<proto::Kernel> StartsFor(const Task& task, proto::Target target) {
  return KernelsFor(task.starts, target);
}

proto::KernelFile AsKernelFile(const proto::Kernel& kernel) {
  proto::KernelFile given;
  given.mutable_file()->set_name(kernel.file_name());
  given.mutable_file()->set_text(kernel.source());
  *given.mutable_headers() = kernel.headers();
  return given;
}

}  // namespace landrace
