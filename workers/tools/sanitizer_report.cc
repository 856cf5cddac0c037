#include "workers/tools/sanitizer_report.h"

#include <sstream>
#include <utility>
#include <vector>

namespace landrace {
namespace {

// The tool knows many kinds of fault, and says of each where in the grid it happened.
bool IsKernelFault(const std::string& entry) {
  if (entry.starts_with("Warning") || entry.starts_with("Potential")) return false;
  return entry.starts_with("Error: Race reported") || entry.starts_with("Invalid __") ||
         entry.find(" by thread (") != std::string::npos;
}

// Addresses differ from run to run, and offsets into machine code help nobody.
std::string WithoutAddresses(std::string text) {
  for (const std::string_view lead : {"+0x", " at 0x", " to 0x"}) {
    for (size_t at = text.find(lead); at != std::string::npos; at = text.find(lead, at)) {
      text.erase(at, text.find_first_not_of("0123456789abcdef", at + lead.size()) - at);
    }
  }
  return text;
}

// Each is a heading with the indented lines under it, joined.
std::vector<std::string> SanitizerEntries(const std::string& text) {
  constexpr std::string_view kPrefix = "========= ";
  std::vector<std::string> entries;
  std::string previous;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with(kPrefix)) continue;
    const size_t start = line.find_first_not_of(' ', kPrefix.size());
    if (start == std::string::npos) continue;
    const std::string words = WithoutAddresses(line.substr(start));
    // An unrolled loop has many accesses on one line.
    if (std::exchange(previous, words) == words) continue;
    if (start == kPrefix.size() || entries.empty()) {
      entries.push_back(words);
    } else if (words.starts_with("Device Frame:")) {
      entries.back() += ", from" + words.substr(words.find(':') + 1);
    } else if (!words.starts_with("Host Frame") && !words.starts_with("Saved host")) {
      entries.back() += (words[0] >= 'A' && words[0] <= 'Z' ? ". " : " ") + words;
    }
  }
  return entries;
}

std::string ShortenFinding(const std::string& text) {
  constexpr size_t kLongest = 600;
  return text.size() > kLongest ? text.substr(0, kLongest) + "..." : text;
}

}  // namespace

SanitizerReport ReadSanitizerReport(const std::string& text) {
  SanitizerReport report;
  for (const std::string& entry : SanitizerEntries(text)) {
    const auto begins = [&](const char* heading) { return entry.starts_with(heading); };
    if (IsKernelFault(entry)) {
      return {.finding = ShortenFinding(entry.substr(begins("Error: ") ? 7 : 0))};
    }
    // Lanes that all store one value race too, and harmlessly.
    if (begins("Warning: Race reported") && entry.find("Read access") != std::string::npos &&
        report.warning.empty()) {
      report.warning = ShortenFinding(entry.substr(entry.find(' ') + 1));
    }
    if (begins("ERROR SUMMARY: 0 errors") ||
        (begins("RACECHECK SUMMARY") && entry.find("(0 errors") != std::string::npos)) {
      report.clean = report.failure.empty();
    } else if (report.failure.empty() && !begins("COMPUTE-SANITIZER") && !begins("Warning") &&
               !report.clean) {
      report.failure = ShortenFinding(entry);
    }
  }
  return report;
}

}  // namespace landrace
