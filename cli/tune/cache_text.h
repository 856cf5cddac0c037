// The text of a Kernel Tuner cache file, which Python writes piece by piece and not quite as JSON.
#pragma once

#include <filesystem>
#include <string>

#include "task/status.h"

namespace landrace::tuning {

// Unpacks it if its content is gzip's. Of a packed file that is cut short, it gives what there is.
absl::StatusOr<std::string> ReadUnpacked(const std::filesystem::path& file);

// As front::StrictJson, which throws. It also makes NaN and Infinity null, and drops a cut-off last
// word. What was cut short stays open.
std::string AsStrictJson(const std::string& text);

}  // namespace landrace::tuning
