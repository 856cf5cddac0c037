#include "task/bottleneck_names.h"

#include "absl/strings/ascii.h"

namespace landrace {

std::string BottleneckName(proto::Bottleneck bottleneck) {
  if (bottleneck == proto::BOTTLENECK_UNSPECIFIED || !proto::Bottleneck_IsValid(bottleneck)) {
    return "";
  }
  const std::string& constant = proto::Bottleneck_Name(bottleneck);
  return absl::AsciiStrToLower(constant.substr(constant.find('_') + 1));
}

std::optional<proto::Bottleneck> BottleneckNamed(std::string_view name) {
  for (int number = 1; number <= proto::Bottleneck_MAX; ++number) {
    const auto bottleneck = static_cast<proto::Bottleneck>(number);
    if (BottleneckName(bottleneck) == name) return bottleneck;
  }
  return std::nullopt;
}

std::vector<std::string> BottleneckNames() {
  std::vector<std::string> names;
  for (int number = 1; number <= proto::Bottleneck_MAX; ++number) {
    names.push_back(BottleneckName(static_cast<proto::Bottleneck>(number)));
  }
  return names;
}

}  // namespace landrace
