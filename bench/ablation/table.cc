#include "bench/ablation/table.h"

#include <fmt/format.h>

namespace landrace {
namespace {

std::string WithInterval(const AblationJson& figure, int places) {
  return fmt::format("{1:.{0}f} ({2:.{0}f} to {3:.{0}f})", places, figure["mean"].get<double>(),
                     figure["low"].get<double>(), figure["high"].get<double>());
}

}  // namespace

std::string SummaryTable(const AblationJson& summary) {
  std::string text =
      "| Method | Evaluations needed | Never reached | Final slowdown | Cells "
      "| MAP-Elites over it: evaluations | Final time |\n|---|---|---|---|---|---|---|\n";
  const AblationJson& over = summary["map_elites_over"];
  for (const char* name : kMethodNames) {
    const AblationJson& method = summary["methods"][name];
    const bool compared = over.contains(name);
    text += fmt::format("| `{}` | {} | {} | {} | {} | {} | {} |\n", name,
                        WithInterval(method["evaluations_needed"], 0),
                        method["never_reached"].get<int>(),
                        WithInterval(method["final_slowdown"], 3), WithInterval(method["cells"], 1),
                        compared ? WithInterval(over[name]["evaluations_needed"], 2) : "",
                        compared ? WithInterval(over[name]["final_time"], 3) : "");
  }
  text += "\n| With over without | Evaluations needed | Final time | Pays |\n|---|---|---|---|\n";
  for (const auto& mechanism : summary["mechanisms"].items()) {
    const AblationJson& judged = mechanism.value();
    text += fmt::format(
        "| `{}` | {} | {} | {} |\n", mechanism.key(), WithInterval(judged["evaluations_needed"], 2),
        WithInterval(judged["final_time"], 3), judged["pays"] == true ? "Yes" : "No");
  }
  text += "\n";
  for (const auto& aim : summary["aims"].items()) {
    text += fmt::format("{}: {}\n", aim.key(), aim.value().get<std::string>());
  }
  return text;
}

}  // namespace landrace
