#include "cli/words.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <cstdio>
#include <vector>

namespace landrace {
namespace {

std::string EnumWord(const std::string& name, std::string_view prefix) {
  std::string word = name.substr(std::min(prefix.size(), name.size()));
  for (char& c : word) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return word;
}

// Four significant digits, and never an exponent.
std::string Digits(double value) {
  const int magnitude = value > 0 ? static_cast<int>(std::floor(std::log10(value))) : 0;
  return fmt::format("{:.{}f}", value, std::clamp(3 - magnitude, 0, 9));
}

}  // namespace

std::string VerdictWord(proto::Verdict verdict) {
  return EnumWord(proto::Verdict_Name(verdict), "VERDICT_");
}

std::string StopWord(proto::StopReason reason) {
  return EnumWord(proto::StopReason_Name(reason), "STOP_REASON_");
}

std::string TargetWord(proto::Target target) {
  if (target == proto::TARGET_UNSPECIFIED) return "auto";
  return EnumWord(proto::Target_Name(target), "TARGET_");
}

std::string SelectionWord(proto::Selection selection) {
  return EnumWord(proto::Selection_Name(selection), "SELECTION_");
}

std::string TimeText(double ms) { return Digits(ms) + " ms"; }

std::string TimingText(const proto::Timing& timing) {
  return fmt::format("{} (95% interval {} to {})", TimeText(timing.ms()), Digits(timing.low_ms()),
                     Digits(timing.high_ms()));
}

std::string CellText(const Descriptors& descriptors, Cell cell) {
  std::vector<std::string> parts;
  for (int index = 0; index < descriptors.rank(); ++index) {
    const Axis& axis = descriptors.axes()[index];
    parts.push_back(
        fmt::format("{}: {}", axis.name, axis.levels.at(descriptors.Level(cell, index))));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string ToleranceText(const Tolerance& tolerance) {
  std::vector<std::string> parts;
  if (tolerance.l2) parts.push_back(fmt::format("l2 {}", *tolerance.l2));
  if (tolerance.element) parts.push_back(fmt::format("element {}", *tolerance.element));
  if (parts.empty()) return "";
  return fmt::format("the task overrides the default tolerance: {}", fmt::join(parts, ", "));
}

std::string Printable(std::string_view text) {
  std::string printable(text);
  for (char& c : printable) {
    if (std::iscntrl(static_cast<unsigned char>(c)) != 0 && c != '\n' && c != '\t') c = '?';
  }
  return printable;
}

std::string ShellWord(const std::string& text) {
  const bool plain = std::all_of(text.begin(), text.end(), [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '/' || c == '.' || c == '_' || c == '-' || c == ':';
  });
  if (plain && !text.empty()) return text;
  std::string quoted = "'";
  for (const char c : text) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + "'";
}

void Print(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stdout); }

void Tell(std::string_view line) { std::fputs((Printable(line) + "\n").c_str(), stderr); }

}  // namespace landrace
