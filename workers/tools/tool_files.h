// How a worker and a runner under a tool talk: through files in the scratch folder, since a tool
// need not pass descriptors on.
#pragma once

namespace landrace {

constexpr const char* kSingleRunFlag = "--single-run";  // The runner's only argument.
constexpr const char* kSingleRunFile = "request";       // A proto::SingleRun.
constexpr const char* kSingleRunReplyFile = "reply";    // A proto::RunnerReply.
constexpr const char* kToolReportFile = "report";       // The tool's own text.

}  // namespace landrace
