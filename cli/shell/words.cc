#include "cli/shell/words.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <cstdio>
#include <vector>

#include "archive/fitness.h"
#include "task/bottleneck_names.h"
#include "workers/timing/sampling.h"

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

std::string_view IntervalName(int samples) {
  return samples > 0 && samples < kFewestForInterval ? "range" : "95% interval";
}

std::string TimeText(double ms) { return Digits(ms) + " ms"; }

std::string TimingText(const proto::Timing& timing) {
  return fmt::format("{} ({} {} to {})", TimeText(timing.ms()), IntervalName(timing.samples()),
                     Digits(timing.low_ms()), Digits(timing.high_ms()));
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

std::string SpeedupText(const proto::Measurement& measurement, bool faster,
                        const std::string& baseline) {
  const double speedup = Fitness(measurement);
  const int digits = std::abs(speedup - 1) < 0.1 ? 3 : 2;
  std::string figures = TimeText(measurement.anchor().ms());
  if (measurement.has_comparison()) {
    figures += fmt::format(
        "; {} {:.{}f}x to {:.{}f}x", IntervalName(measurement.comparison().pairs()),
        measurement.comparison().low(), digits, measurement.comparison().high(), digits);
  }
  const bool is_name = baseline.starts_with("PyTorch") || baseline.starts_with("torch.");
  const std::string rival = is_name ? baseline : "the " + baseline;
  if (faster) return fmt::format("{:.{}f}x faster than {} ({})", speedup, digits, rival, figures);
  return fmt::format("no faster than the baseline: {:.{}f}x the speed of {} ({})", speedup, digits,
                     rival, figures);
}

std::string ResourcesText(const proto::Features& features, const proto::Profile& profile) {
  std::string text =
      fmt::format("{} launch{}", features.launches(), features.launches() == 1 ? "" : "es");
  if (features.registers() > 0) {
    text +=
        fmt::format(", {} registers, {} B spilled", features.registers(), features.spill_bytes());
  }
  text += fmt::format(", {} B shared", features.shared_bytes());
  if (profile.has_occupancy())
    text += fmt::format(", {:.0f}% occupancy", 100 * profile.occupancy());
  return text;
}

std::string RatesText(const proto::Profile& profile) {
  std::string text = fmt::format("{:.1f} GB/s ({:.0f}% of the ceiling)",
                                 profile.bytes_per_second() / 1e9, 100 * profile.bandwidth_share());
  if (!profile.has_flops_per_second()) return text;
  const std::string rates =
      fmt::format("{}, {:.1f} GFLOP/s", text, profile.flops_per_second() / 1e9);
  return profile.has_compute_share()
             ? fmt::format("{} ({:.0f}%)", rates, 100 * profile.compute_share())
             : rates;
}

std::string BottleneckText(const proto::Profile& profile) {
  return fmt::format("{}: {}", BottleneckName(profile.bottleneck()), profile.evidence());
}

std::string CountersText(const proto::Counters& counters) {
  return fmt::format(
      "DRAM {:.0f}%, SM {:.0f}%, occupancy {:.0f}%, L2 hits {:.0f}%, coalesced {:.0f}%, bank "
      "conflicts {:.0f}%, active lanes {:.0f}%, most stalls on {}",
      100 * counters.dram_share(), 100 * counters.sm_share(), 100 * counters.achieved_occupancy(),
      100 * counters.l2_hit_share(), 100 * counters.coalesced_share(),
      100 * counters.bank_conflict_share(), 100 * counters.active_lane_share(),
      counters.top_stall().empty() ? "nothing" : counters.top_stall());
}

std::string RejectedBaselineText(const proto::Result& failure) {
  return "the baseline itself was rejected: " + failure.reason();
}

std::vector<std::string> NotesOf(const proto::Result& result) {
  std::vector<std::string> notes;
  if (result.constant_task()) {
    notes.emplace_back(
        "the task is constant: its outputs do not depend on its inputs, so a speed-up says little "
        "and belongs in no average");
  }
  if (result.too_fast()) {
    notes.emplace_back(
        "alarm: the device's memory cannot move the task's bytes in this time, so the kernel skips "
        "some of them; make sure that it may");
  }
  if (result.timing().throttled() > 0) {
    notes.push_back(fmt::format("{} samples were taken again, as the device's clock had dropped",
                                result.timing().throttled()));
  }
  notes.insert(notes.end(), result.notes().begin(), result.notes().end());
  return notes;
}

std::string ToleranceText(const Tolerance& tolerance) {
  std::vector<std::string> parts;
  if (tolerance.l2) parts.push_back(fmt::format("l2 {}", *tolerance.l2));
  if (tolerance.element) parts.push_back(fmt::format("element {}", *tolerance.element));
  if (parts.empty()) return "";
  return fmt::format("the task overrides the default tolerance: {}", fmt::join(parts, ", "));
}

std::string TableText(const std::vector<std::vector<std::string>>& rows) {
  std::vector<size_t> widths(rows[0].size());
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text = "\n";
  for (const auto& row : rows) {
    for (size_t i = 0; i + 1 < row.size(); ++i) text += fmt::format("  {:<{}}", row[i], widths[i]);
    text += fmt::format("  {}\n", row.back());
  }
  return text;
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
