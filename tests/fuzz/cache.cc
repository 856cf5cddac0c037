// The input is a Kernel Tuner cache file, unpacked.

#include <fmt/format.h>

#include <cmath>

#include "absl/strings/match.h"
#include "cli/tune/recorded_space.h"
#include "tests/fuzz/properties.h"

namespace landrace::fuzz {
namespace {

using tuning::ParseCache;
using tuning::RecordedSpace;

// A plain cache file of the same values and objectives, under names of its own.
std::string Rewritten(const RecordedSpace& space) {
  std::string text = R"({"objective": "goal", "tune_params": {)";
  for (size_t i = 0; i < space.parameters.size(); ++i) {
    text += fmt::format(R"("p{}": [{}],)", i, fmt::join(space.parameters[i].texts, ","));
  }
  text += R"(}, "cache": {)";
  for (const auto& [point, result] : space.results) {
    text += fmt::format("\n\"{}\": {{", fmt::join(point, ","));
    for (size_t i = 0; i < point.size(); ++i) {
      text += fmt::format(R"("p{}": {},)", i, space.parameters[i].texts.at(point[i]));
    }
    if (result.objective) text += fmt::format(R"("goal": {:.17e})", *result.objective);
    text += "},";
  }
  return text + "}}";
}

}  // namespace

bool CheckCache(std::string_view bytes) {
  const absl::StatusOr<RecordedSpace> space = ParseCache(std::string(bytes), "c.json");
  if (!space.ok()) {
    const std::string message(space.status().message());
    RequireReadable(message);
    Require(absl::IsInvalidArgument(space.status()) && message.starts_with("c.json: "),
            "a refusal names the file", message);
    return false;
  }
  Require(!space->results.empty() && !space->parameters.empty(), "a space is not empty");
  for (const auto& [point, result] : space->results) {
    Require(point.size() == space->parameters.size(), "a point has a value for each parameter");
    Require(std::isfinite(result.objective.value_or(0)) && result.ms.value_or(1) > 0,
            "a result is a number, and a time is above zero");
  }
  const std::string plain = Rewritten(*space);
  for (const std::string& text : {plain, AsOnWindows(bytes), WithTrailingBlanks(bytes)}) {
    const absl::StatusOr<RecordedSpace> again = ParseCache(text, "c.json");
    // A value may lie deeper in the plain file.
    if (!again.ok() && text == plain && absl::StrContains(again.status().message(), "too deeply")) {
      continue;
    }
    RequireOk(again.status(), "another spelling is accepted");
    Require(Rewritten(*again) == plain, "another spelling gives the same results", text);
  }
  return true;
}

}  // namespace landrace::fuzz
