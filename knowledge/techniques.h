// Says what a change to a kernel does, as a kernel engineer would.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "proto/knowledge.pb.h"

namespace landrace {

// The gene `kind` of a stage goes from one value to another. For a gene between stages, the stage
// is empty. The key is the same wherever the change means the same.
proto::Technique GeneTechnique(const proto::StageSchedule& stage, const std::string& kind,
                               const std::string& from, const std::string& to);

using ParamValues = std::map<std::string, int64_t>;

// Without a key if no param differs.
proto::Technique ParamTechnique(const ParamValues& from, const ParamValues& to);

// Other things changed with it, so its effect is kept apart from that of the change alone.
void MarkAsMixed(proto::Technique& technique);
// The key that it has when it is not mixed.
std::string PureKey(const proto::Technique& technique);

// Whether an LLM or an agent made the change.
bool IsIdea(const proto::Technique& technique);

// In this version's words, whichever version stored it. Where columns are reduced, it says so.
std::string WordsOf(const proto::Technique& technique, const proto::WorkloadFacts& situation);

}  // namespace landrace
