#include "workers/tools/tool_run.h"

#include <fmt/format.h>

#include <fstream>
#include <set>

#include "task/task_proto.h"
#include "workers/sandbox/channel.h"
#include "workers/sandbox/host_paths.h"
#include "workers/tools/tool_files.h"

namespace landrace {
namespace {

// As ASCII, since it may end up in a proto's string.
std::string ReadToolReport(const std::filesystem::path& file) {
  constexpr uintmax_t kLongest = uintmax_t{4} << 20;
  std::error_code error;
  const uintmax_t size = std::filesystem::file_size(file, error);
  std::string text(error ? 0 : std::min(size, kLongest), '\0');
  std::ifstream stream(file);
  text.resize(stream.read(text.data(), std::ssize(text)).gcount());
  for (char& c : text) c = c == '\n' || (c >= ' ' && c <= '~') ? c : '?';
  return text;
}

}  // namespace

absl::StatusOr<std::unique_ptr<ToolRun>> ToolRun::Start(std::vector<std::string> command,
                                                        const proto::SingleRun& run,
                                                        bool keeps_privileges) {
  LR_ASSIGN_OR_RETURN(auto scratch, Scratch::Create());
  std::ofstream request(scratch->path() / kSingleRunFile, std::ios::binary);
  if (!run.SerializeToOstream(&request) || !request.flush()) {
    return absl::ResourceExhaustedError("cannot write to " + scratch->path().string());
  }
  command.insert(command.end(), {"--log-file", kToolReportFile, RunnerPath(), kSingleRunFlag});
  const SandboxOptions options{.command = std::move(command),
                               .scratch_bytes = int64_t{4} << 30,
                               .tool = true,
                               .keeps_privileges = keeps_privileges};
  LR_ASSIGN_OR_RETURN(auto process, ConfinedProcess::Start(std::move(scratch), options, {}));
  return std::unique_ptr<ToolRun>(new ToolRun(std::move(process)));
}

std::string ToolRun::Problem(const proto::WardenReport& end) const {
  std::ifstream file(process_->scratch() / kSingleRunReplyFile, std::ios::binary);
  proto::RunnerReply reply;
  if (file && reply.ParseFromIstream(&file) && end.exceeded().empty()) return reply.message();
  const std::string log = process_->EndOfLog();
  return fmt::format("it {}{}{}", EndingText(end), log.empty() ? "" : ": ", log);
}

absl::StatusOr<ToolOutcome> ToolRun::Finish(double seconds, const ShouldStop& stop,
                                            bool (*enough)(const std::string& report)) {
  const auto deadline = start_ + std::chrono::duration<double>(seconds);
  const std::filesystem::path report = process_->scratch() / kToolReportFile;
  const proto::WardenReport* end = nullptr;
  bool stopped = false;
  do {
    end = process_->AwaitEnd(kChannelPollMs * 1e-3);
    stopped = stop && stop();
    if (enough != nullptr && enough(ReadToolReport(report))) break;
  } while (end == nullptr && !stopped && std::chrono::steady_clock::now() < deadline);
  ToolOutcome outcome{
      .report = ReadToolReport(report),
      .log = process_->EndOfLog(),
      .problem = end != nullptr ? Problem(*end) : fmt::format("it took more than {:g} s", seconds),
      .timed_out = end == nullptr};
  process_.reset();
  if (stopped) return absl::CancelledError("stopped");
  return outcome;
}

std::vector<std::string> LaunchedSymbols(const proto::Executable& executable) {
  std::set<std::string> symbols;
  for (const auto& entry : executable.binary().entries()) symbols.insert(entry.second.symbol());
  return {symbols.begin(), symbols.end()};
}

int64_t SingleRunBytes(const Task& task, const proto::LaunchPlan& plan) {
  int64_t bytes = int64_t{1} << 30;
  for (const TaskInput& input : task.inputs) bytes += input.type.bytes();
  for (const TaskOutput& output : task.outputs) bytes += output.updates ? 0 : output.type.bytes();
  for (const proto::Scratch& scratch : plan.scratch()) bytes += FromProto(scratch.type()).bytes();
  return bytes;
}

}  // namespace landrace
