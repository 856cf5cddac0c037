#include "task/user_kernels.h"

namespace landrace {
namespace {

template <typename Files>
std::vector<proto::Kernel> KernelsFor(const Files& files, proto::Target target) {
  std::vector<proto::Kernel> kernels;
  for (const proto::KernelFile& given : files) {
    if (given.file().name().ends_with(".cl") != (target == proto::TARGET_OPENCL)) continue;
    proto::Kernel& kernel = kernels.emplace_back();
    kernel.set_target(target);
    kernel.set_source(given.file().text());
    kernel.set_file_name(given.file().name());
    *kernel.mutable_headers() = given.headers();
  }
  return kernels;
}

}  // namespace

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
