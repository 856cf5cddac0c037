#include "cli/flags/flag_values.h"

#include <fmt/format.h>

#include <charconv>
#include <limits>
#include <random>
#include <set>

#include "absl/time/time.h"
#include "cli/shell/words.h"
#include "task/mistake.h"
#include "task/names.h"
#include "task/sizes.h"
#include "task/source_text.h"

namespace landrace {
namespace {

constexpr int64_t kLargestInteger = std::numeric_limits<int64_t>::max();

// Plain digits, with any leading zeros, or else an expression as in a task file.
absl::StatusOr<int64_t> IntegerIn(std::string_view text) {
  int64_t value = 0;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc() && stop == text.data() + text.size()) return value;
  try {
    return front::EvaluateInteger(text, 0, {});
  } catch (const front::Mistake& mistake) {
    return absl::InvalidArgumentError(mistake.what());
  }
}

// Scripts pad numbers, so unlike in a task file it is no mistake. A flag may be read many times.
void WarnOfLeadingZero(const std::string& flag, const std::string& text, int64_t value) {
  thread_local std::set<std::string> told;
  const bool padded = value > 0 && text.starts_with('0') &&
                      text.find_first_not_of("0123456789") == std::string::npos;
  if (!padded || !told.insert(flag + text).second) return;
  Tell(fmt::format("warning: {}{} is read as decimal {}; write it with no leading zero", flag, text,
                   value));
}

}  // namespace

absl::Status BadValue(const std::string& flag, const std::string& text, const std::string& wanted) {
  return absl::InvalidArgumentError(fmt::format("{} takes {}, not '{}'", flag, wanted, text));
}

absl::StatusOr<int64_t> ReadInteger(const std::string& flag, const std::string& text, int64_t least,
                                    int64_t most) {
  if (text.find_first_not_of("0123456789_.eE -") == std::string::npos &&
      text.find('-', 1) == std::string::npos) {
    const absl::StatusOr<int64_t> value = IntegerIn(text);
    if (value.ok() && *value >= least && *value <= most) {
      WarnOfLeadingZero(flag + " ", text, *value);
      return *value;
    }
  }
  return BadValue(flag, text, fmt::format("a whole number from {} to {}", least, most));
}

absl::StatusOr<double> ReadDuration(const std::string& flag, const std::string& text) {
  absl::Duration duration;
  if ((!absl::ParseDuration(text, &duration) &&
       (text.find_first_not_of("0123456789.") != std::string::npos ||
        !absl::ParseDuration(text + "s", &duration))) ||
      duration <= absl::ZeroDuration() || duration == absl::InfiniteDuration()) {
    return BadValue(flag, text, "a time above zero, such as 30s, 5m or 1h30m");
  }
  return absl::ToDoubleSeconds(duration);
}

absl::StatusOr<uint64_t> ReadSeed(const Flag& flag) {
  if (!flag) return std::random_device()();
  return ReadInteger("--seed", *flag, 0, kLargestInteger);
}

absl::StatusOr<proto::Target> ReadTarget(const Flag& flag) {
  for (const auto target : {proto::TARGET_UNSPECIFIED, proto::TARGET_CUDA, proto::TARGET_OPENCL}) {
    if (flag.value_or("auto") == TargetWord(target)) return target;
  }
  return BadValue("--target", flag.value_or(""), "auto, cuda or opencl");
}

absl::Status CheckKernelTarget(const proto::Kernel& kernel, proto::Target wanted,
                               std::string_view why) {
  if (wanted == proto::TARGET_UNSPECIFIED || wanted == kernel.target()) return absl::OkStatus();
  return absl::InvalidArgumentError(fmt::format("{} is a kernel for {}, and {} {}",
                                                kernel.file_name(), TargetWord(kernel.target()),
                                                why, TargetWord(wanted)));
}

absl::StatusOr<DimOverrides> ReadDimOverrides(const std::vector<std::string>& assignments) {
  DimOverrides overrides;
  for (const std::string& assignment : assignments) {
    const size_t equals = assignment.find('=');
    if (equals == std::string::npos || equals == 0) {
      return BadValue("--set", assignment, "DIM=N, such as rows=8192");
    }
    const std::string dim(front::Trimmed(std::string_view(assignment).substr(0, equals)));
    const std::string text = assignment.substr(equals + 1);
    const absl::StatusOr<int64_t> size = IntegerIn(text);
    if (!size.ok() || *size < 0) {
      return absl::InvalidArgumentError(fmt::format(
          "--set {} takes a whole number from 0 up, not {}{}{}", dim, front::Quoted(text),
          size.ok() ? "" : ": ", std::string(size.status().message())));
    }
    WarnOfLeadingZero(fmt::format("--set {}=", dim), text, *size);
    if (!overrides.emplace(front::AsciiName(dim), *size).second) {
      return absl::InvalidArgumentError(fmt::format("--set gives '{}' twice", dim));
    }
  }
  return overrides;
}

}  // namespace landrace
