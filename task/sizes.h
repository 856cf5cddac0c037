// Integer expressions with C's operators. Everything here throws a Mistake.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "proto/task.pb.h"
#include "task/tokens.h"
#include "task/yaml_tree.h"

namespace landrace::front {

using Sizes = std::map<std::string, int64_t>;

int64_t EvaluateInteger(std::string_view text, int line, const Sizes& sizes);
int64_t EvaluateInteger(const Yaml& node, const Sizes& sizes);
// With its formula, if it uses the dim that `run_time` names.
proto::Extent EvaluateExtent(std::string_view text, int line, const Sizes& sizes,
                             std::string_view run_time);
// The same for the expression that comes next, which may have more tokens after it.
proto::Extent TakeExtent(Tokens& tokens, const Sizes& sizes, std::string_view run_time);

}  // namespace landrace::front
