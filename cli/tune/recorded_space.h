// A space whose results are on file, read from a Kernel Tuner cache. See docs/tuning.md.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "emitters/tuning/space.h"
#include "task/status.h"

namespace landrace::tuning {

struct RecordedParameter {
  std::string name;
  std::vector<std::string> texts;  // Each value, as JSON.
  Parameter parameter;
};

struct RecordedResult {
  std::optional<double> objective;  // Nothing for a failure.
  std::optional<double> ms;
};

struct RecordedSpace {
  std::string device, kernel;  // May be empty.
  std::string objective;
  bool higher_is_better = false;
  bool cut_short = false;
  std::vector<RecordedParameter> parameters;
  std::map<Point, RecordedResult> results;  // Of every legal point; at least one.
};

// Any fault of the file gives InvalidArgument, with its name.
absl::StatusOr<RecordedSpace> ParseCache(const std::string& text, const std::string& file_name);
absl::StatusOr<RecordedSpace> LoadCache(const std::filesystem::path& file);

}  // namespace landrace::tuning
