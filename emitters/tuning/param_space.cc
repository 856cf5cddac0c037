#include "emitters/tuning/param_space.h"

#include <fmt/format.h>

#include <algorithm>

namespace landrace::tuning {

Space SpaceOf(const KernelParams& declared) {
  Space space;
  for (const KernelParam& param : declared.params) {
    space.parameters.push_back({{param.values.begin(), param.values.end()}});
  }
  space.allows = [declared, values = std::vector<int64_t>(declared.params.size())](
                     const Point& point) mutable {
    for (size_t i = 0; i < point.size(); ++i) values[i] = declared.params[i].values[point[i]];
    return declared.allows(values);
  };
  space.effort = declared.effort;
  return space;
}

std::optional<Point> PointOf(const KernelParams& declared, const proto::Kernel& kernel) {
  Point point;
  for (const KernelParam& param : declared.params) {
    const auto given = kernel.params().find(param.name);
    const int64_t value = given == kernel.params().end() ? param.values[0] : given->second;
    const auto listed = std::find(param.values.begin(), param.values.end(), value);
    if (listed == param.values.end()) return std::nullopt;
    point.push_back(static_cast<int>(listed - param.values.begin()));
  }
  return point;
}

void SetParams(const KernelParams& declared, const Point& point, proto::Kernel& kernel) {
  for (size_t i = 0; i < point.size(); ++i) {
    (*kernel.mutable_params())[declared.params[i].name] = declared.params[i].values[point[i]];
  }
}

std::string ParamsText(const KernelParams& declared, const Point& point) {
  std::string text;
  for (size_t i = 0; i < point.size(); ++i) {
    const KernelParam& param = declared.params[i];
    text += fmt::format("{}{}={}", i == 0 ? "" : " ", param.name, param.values[point[i]]);
  }
  return text;
}

}  // namespace landrace::tuning
