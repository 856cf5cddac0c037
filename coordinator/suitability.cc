#include "coordinator/suitability.h"

#include <fmt/format.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "task/user_kernels.h"

namespace landrace {
namespace {

bool TargetSuits(const proto::Device& wanted, const proto::Device& device) {
  return wanted.target() == proto::TARGET_UNSPECIFIED || wanted.target() == device.target();
}

bool NameSuits(const TaskState& task, const proto::Device& device) {
  if (task.bound()) return task.binding().device().name() == device.name();
  const std::string& part = task.definition().wanted().name();
  return part.empty() || absl::AsciiStrToLower(device.name()).find(absl::AsciiStrToLower(part)) !=
                             std::string::npos;
}

}  // namespace

std::string ModelKey(const proto::Device& device) {
  return fmt::format("{} {}", TargetLabel(device.target()), device.name());
}

proto::Device WantedDevice(const proto::Settings& settings, const TaskState& task) {
  const proto::Device& given = task.bound() ? task.binding().device() : task.definition().wanted();
  proto::Device wanted;
  wanted.set_name(given.name());
  wanted.set_target(given.target() != proto::TARGET_UNSPECIFIED ? given.target()
                                                                : settings.target());
  return wanted;
}

bool Suits(const proto::Settings& settings, const TaskState& task, const proto::Device& device,
           int protocol) {
  // An older worker would pass over what it does not know, and leave it unchecked.
  const proto::Task& definition = task.definition().task();
  if (protocol < proto::PROTOCOL_CURRENT &&
      (definition.has_run_time() || definition.has_module())) {
    return false;
  }
  return NameSuits(task, device) && TargetSuits(WantedDevice(settings, task), device);
}

std::string WhyUnsuited(const proto::Settings& settings, const TaskState& task,
                        const proto::Device& device) {
  const proto::Device wanted = WantedDevice(settings, task);
  if (!TargetSuits(wanted, device)) {
    return fmt::format("this run is for {}, and the worker has {}", TargetLabel(wanted.target()),
                       TargetLabel(device.target()));
  }
  if (NameSuits(task, device)) return "this run's tasks need a newer landrace on the worker";
  if (!task.bound()) {
    return fmt::format("this run is for {}, and the worker has {}", wanted.name(), device.name());
  }
  return fmt::format(
      "this run's times are from {}, and cannot be compared with times from the worker's {}",
      wanted.name(), device.name());
}

bool LacksReference(const TaskState& task, proto::Target target) {
  const auto& references = task.definition().task().references();
  return !references.empty() &&
         std::none_of(references.begin(), references.end(), [&](const proto::KernelFile& given) {
           return TargetOfFile(given.file().name()) == target;
         });
}

}  // namespace landrace
