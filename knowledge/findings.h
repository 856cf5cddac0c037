// An insight as it is reported: to a person, or in a prompt.
#pragma once

#include <string>

#include "knowledge/edits.h"
#include "knowledge/insights.h"

namespace landrace {

// Whether a device's name has this part, in any case, or the part is its kind: "cpu" or "gpu".
bool AnswersTo(const proto::DeviceModel& device, const std::string& part);

// From the evidence on devices that answer to `device`. A pitfall's example is its worst attempt,
// and any other's is its best.
absl::StatusOr<proto::Finding> FindingOf(const Records& records, const EditedInsight& edited,
                                         const std::string& device, bool pitfall);

// As in "1.53x (1.26x to 1.85x) in 3 attempts, 33% failed".
std::string GainText(const Tally& tally);

}  // namespace landrace
