#include "bench/ablation/table.h"

#include <fmt/format.h>

namespace landrace {
namespace {

std::string WithInterval(const AblationJson& figure, int places) {
  return fmt::format("{1:.{0}f} ({2:.{0}f} to {3:.{0}f})", places, figure["mean"].get<double>(),
                     figure["low"].get<double>(), figure["high"].get<double>());
}

// Of one method's figures over another's.
std::string RatioCells(const AblationJson& ratios) {
  return fmt::format("{} | {} | {}", WithInterval(ratios["evaluations_needed"], 2),
                     WithInterval(ratios["seconds_needed"], 2),
                     WithInterval(ratios["final_time"], 3));
}

}  // namespace

std::string SummaryTable(const AblationJson& summary) {
  std::string text =
      "| Method | Evaluations needed | Never reached | Final slowdown | Cells "
      "|\n|---|---|---|---|---|\n";
  for (const auto& entry : summary["methods"].items()) {
    const AblationJson& method = entry.value();
    text += fmt::format(
        "| `{}` | {} | {} | {} | {} |\n", entry.key(),
        WithInterval(method["evaluations_needed"], 0), method["never_reached"].get<int>(),
        WithInterval(method["final_slowdown"], 3), WithInterval(method["cells"], 1));
  }
  text += "\n| MAP-Elites over | Evaluations | Seconds | Final time |\n|---|---|---|---|\n";
  for (const auto& control : summary["map_elites_over"].items()) {
    text += fmt::format("| `{}` | {} |\n", control.key(), RatioCells(control.value()));
  }
  text +=
      "\n| With over without | Evaluations | Seconds | Final time | Pays "
      "|\n|---|---|---|---|---|\n";
  for (const auto& mechanism : summary["mechanisms"].items()) {
    text += fmt::format("| `{}` | {} | {} |\n", mechanism.key(), RatioCells(mechanism.value()),
                        mechanism.value()["pays"] == true ? "Yes" : "No");
  }
  text += "\n";
  for (const auto& aim : summary["aims"].items()) {
    text += fmt::format("{}: {}\n", aim.key(), aim.value().get<std::string>());
  }
  return text;
}

}  // namespace landrace
