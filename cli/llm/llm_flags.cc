#include "cli/llm/llm_flags.h"

namespace landrace {

void AddLlmFlags(Grammar, LlmFlags&) {}
absl::Status ApplyLlmFlags(const LlmFlags&, proto::Settings&) { return absl::OkStatus(); }

}  // namespace landrace
