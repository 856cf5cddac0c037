#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/reports/json.h"
#include "cli/shell/words.h"
#include "workers/local.h"

namespace landrace {
namespace {

std::string DeviceText(const proto::Device& device) {
  std::string text =
      fmt::format("{}{}, {} compute units, {:.1f} GiB, driver {}", device.name(),
                  device.is_cpu() ? " (a CPU)" : "", device.sm_count(),
                  static_cast<double>(device.memory_bytes()) / (1 << 30), device.driver());
  const int capability = device.compute_capability();
  if (capability > 0) text += fmt::format(", capability {}.{}", capability / 10, capability % 10);
  return text;
}

}  // namespace

Exit DoctorCommand(const Invocation& invocation) {
  const std::vector<TargetReport> reports = DiagnoseTargets();
  std::string text = "landrace " LANDRACE_VERSION "\n";
  bool any_usable = false;
  for (const TargetReport& report : reports) {
    any_usable = any_usable || report.device.ok();
    text += fmt::format("{}: {}\n", TargetWord(report.target),
                        report.device.ok()
                            ? DeviceText(*report.device)
                            : "not usable: " + std::string(report.device.status().message()));
    for (const auto& [name, value] : report.facts) text += fmt::format("  {}: {}\n", name, value);
  }
  text += any_usable ? "Ready to search.\n" : "No device can be used.\n";
  Print(invocation.report.json ? DoctorJson(reports) : Printable(text));
  return any_usable ? kExitDone : kExitFailed;
}

}  // namespace landrace
