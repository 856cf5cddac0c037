#include "cli/llm/llm_flags.h"

namespace landrace {

void AddLlmFlags(Grammar, LlmFlags&) {}
absl::Status ApplyLlmFlags(const LlmFlags&, proto::Settings&, bool) { return absl::OkStatus(); }
void AllowKeys(const proto::LlmSettings&) {}

}  // namespace landrace
