// The words for bottleneck states, in reports, flags and files.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "proto/evaluation.pb.h"

namespace landrace {

// As in "bandwidth" and "bank_conflicts"; empty for BOTTLENECK_UNSPECIFIED.
std::string BottleneckName(proto::Bottleneck bottleneck);
std::optional<proto::Bottleneck> BottleneckNamed(std::string_view name);
std::vector<std::string> BottleneckNames();

}  // namespace landrace
