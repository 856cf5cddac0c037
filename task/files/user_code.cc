#include "task/files/user_code.h"

#include "task/compiler_options.h"
#include "task/headers.h"
#include "task/kernels/kernel_file.h"
#include "task/kernels/kernel_header.h"
#include "task/kernels/kernel_params.h"
#include "task/user_kernels.h"

namespace landrace::front {
namespace {

// Its limits let through all that some real device would.
proto::Device RoomyDevice(proto::Target target) {
  proto::Device device;
  device.set_target(target);
  device.set_sm_count(128);
  device.set_max_threads_per_block(1 << 20);
  device.set_max_shared_per_block(1 << 30);
  device.set_max_cluster_size(1 << 10);
  return device;
}

proto::KernelFile ReadKernelEntry(const Yaml& entry, const std::filesystem::path& folder,
                                  const Task& task) {
  const auto check = [&](const absl::Status& status) {
    if (!status.ok()) FailAt(entry.line, std::string(status.message()));
  };
  absl::StatusOr<proto::Kernel> kernel = LoadKernel(folder / entry.AsText());
  check(kernel.status());
  check(ReadKernelParams(*kernel, task, RoomyDevice(kernel->target())).status());
  // The name as written, so that the task does not depend on the working directory.
  kernel->set_file_name(entry.text);
  return AsKernelFile(*kernel);
}

void ReadReferences(const Yaml& section, const std::filesystem::path& folder, Task& task) {
  if (section.AsList().empty()) FailAt(section.key_line, "'reference' needs a .cu or .cl file");
  for (const Yaml* entry : section.AsList()) {
    proto::KernelFile reference = ReadKernelEntry(*entry, folder, task);
    if (const auto other = ReferenceFor(task, TargetOfFile(entry->text))) {
      FailAt(entry->line,
             "a task has one reference for each target, and {} is already that; list other "
             "kernels under 'start'",
             Quoted(other->file_name()));
    }
    task.references.push_back(std::move(reference));
  }
}

}  // namespace

void ReadUserCode(const Yaml& root, const std::filesystem::path& folder, Task& task) {
  task.options = ReadCompilerOptions(Section(root, "options"));
  const Yaml& include = Section(root, "include");
  std::vector<std::filesystem::path> folders;
  for (const Yaml* entry : include.AsList()) folders.push_back(folder / entry->AsText());
  task.headers = AtLine(include.key_line, [&] { return ReadHeaderFolders(folders); });
  if (const Yaml* references = root.Find("reference")) ReadReferences(*references, folder, task);
  for (const Yaml* entry : Section(root, "start").AsList()) {
    task.starts.push_back(ReadKernelEntry(*entry, folder, task));
  }
}

}  // namespace landrace::front
