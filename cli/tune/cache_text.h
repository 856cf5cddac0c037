// The text of a Kernel Tuner cache file, which Python writes piece by piece and not quite as JSON.
#pragma once

#include <filesystem>
#include <string>

#include "task/status.h"

namespace landrace::tuning {

// Unpacks it if its content is gzip's. Of a packed file that is cut short, it gives what there is.
absl::StatusOr<std::string> ReadUnpacked(const std::filesystem::path& file);

// Makes NaN and Infinity null, and drops commas before closing braces and a cut-off last word.
// Lines keep their numbers. What was cut short stays open.
std::string AsStrictJson(const std::string& text);

}  // namespace landrace::tuning
