#include "exporters/exported_task.h"

#include <algorithm>

#include "absl/strings/ascii.h"

namespace landrace {

bool AreOneFamily(const Task& a, const Task& b) {
  if (!a.run_time || !b.run_time || a.run_time->family() != b.run_time->family()) return false;
  std::map<std::string, int64_t> dims = a.dims;
  dims[b.run_time->name()] = b.dims.at(b.run_time->name());
  return dims == b.dims &&
         (a.run_time->high() < b.run_time->low() || b.run_time->high() < a.run_time->low());
}

std::string SharedName(const std::vector<ExportedTask>& winners) {
  std::string name;
  for (const ExportedTask& winner : winners) {
    const Task& task = winner.task;
    const std::string& own = task.run_time ? task.run_time->family() : task.name;
    if (&winner == winners.data()) name = own;
    while (own != name && !own.starts_with(name + "-") && name.find('-') != std::string::npos) {
      name.erase(name.rfind('-'));
    }
  }
  return name;
}

std::string ToIdentifier(std::string text) {
  std::replace_if(
      text.begin(), text.end(), [](char c) { return !absl::ascii_isalnum(c); }, '_');
  return text;
}

std::string ExportedName(const std::string& text) {
  const std::string name = ToIdentifier(text);
  return name.empty() || !absl::ascii_isalpha(name[0]) ? "task_" + name : name;
}

}  // namespace landrace
