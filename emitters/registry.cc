#include "emitters/registry.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "emitters/generated.h"
#include "emitters/llm.h"
#include "emitters/recall.h"
#include "emitters/schedule.h"
#include "emitters/tune.h"

namespace landrace {
namespace {

using EmitterFactory = std::unique_ptr<Emitter> (*)(const SearchView&);

const std::map<std::string, EmitterFactory>& Factories() {
  static const std::map<std::string, EmitterFactory> factories = {
      {"llm", MakeLlmEmitter},
      {"recall", MakeRecallEmitter},
      {kScheduleEmitter, MakeScheduleEmitter},
      {"tune", MakeTuneEmitter},
  };
  return factories;
}

}  // namespace

std::vector<std::string> EmitterNames() {
  std::vector<std::string> names;
  for (const auto& [name, factory] : Factories()) names.push_back(name);
  return names;
}

absl::Status CheckEmitterNames(const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    if (!Factories().contains(name)) {
      return absl::InvalidArgumentError(
          fmt::format("the emitter '{}' is not available in this version, which has: {}", name,
                      fmt::join(EmitterNames(), ", ")));
    }
    if (std::count(names.begin(), names.end(), name) > 1) {
      return absl::InvalidArgumentError(fmt::format("the emitter '{}' is given twice", name));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Emitter>> MakeEmitter(const std::string& name,
                                                     const SearchView& view) {
  LR_RETURN_IF_ERROR(CheckEmitterNames({name}));
  return Factories().at(name)(view);
}

}  // namespace landrace
