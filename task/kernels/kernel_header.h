// A kernel file's header comment, and its params and requirements. Mistakes are thrown.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "proto/kernel.pb.h"
#include "task/kernels/kernel_source.h"
#include "task/mistake.h"
#include "task/sizes.h"

namespace landrace::front {

// For a header that is well formed, but cannot run with these params on this device.
template <typename... Args>
[[noreturn]] void Refuse(int line, fmt::string_view format, const Args&... args) {
  Throw(line, format, fmt::make_format_args(args...), absl::StatusCode::kFailedPrecondition);
}

// `text` has been through NormalizeSource. The view runs from after "landrace" to before "*/".
std::string_view FindKernelHeader(std::string_view text);
Yaml ReadKernelHeader(std::string_view text);

// An entry that is left out is null.
const Yaml& Section(const Yaml& map, std::string_view key);

// The names and numbers in all the values under `node`.
std::set<std::string> WordsIn(const Yaml& node);

std::string NameForMessages(const proto::Kernel& kernel);
void CheckKernelTarget(const proto::Kernel& kernel, const proto::Device& device);

void CheckParamName(const Yaml& param, const Task& task, const KernelSource& source);
// The given value, which must be among the param's, or else the default. `steps` is ParamValues'.
int64_t ChooseParamValue(const Yaml& param, const Sizes& sizes, std::optional<int64_t> given,
                         int64_t& steps);
void CheckRequirement(const Yaml& rule, const Sizes& sizes);

}  // namespace landrace::front
