#include "prompts/brief.h"

#include <fmt/format.h>

#include "cli/flags/settings.h"
#include "cli/mcp/agent_commands.h"
#include "cli/mcp/named_task.h"
#include "cli/shell/words.h"
#include "knowledge/advice.h"
#include "task/task_proto.h"
#include "task/user_kernels.h"
#include "workers/local.h"

namespace landrace {
namespace {

absl::StatusOr<proto::Device> DeviceForBrief(const Task& task, proto::Target target) {
  if (target == proto::TARGET_UNSPECIFIED && !task.has_graph()) {
    const bool cuda = ReferenceFor(task, proto::TARGET_CUDA).has_value();
    if (cuda != ReferenceFor(task, proto::TARGET_OPENCL).has_value()) {
      target = cuda ? proto::TARGET_CUDA : proto::TARGET_OPENCL;
    }
  }
  return FindDevice(target);
}

absl::Status PrintBrief(const proto::Task& definition, const proto::Settings& settings,
                        BriefOptions options) {
  constexpr int kTips = 8;
  LR_ASSIGN_OR_RETURN(const Task task, FromProto(definition));
  const TaskState* state = options.store ? &options.store->state().tasks()[options.index] : nullptr;
  LR_ASSIGN_OR_RETURN(const proto::Device device, state != nullptr && state->bound()
                                                      ? state->binding().device()
                                                      : DeviceForBrief(task, settings.target()));
  if (!settings.knowledge().empty()) {
    if (!settings.no_starter()) BeginWithStarter(settings.knowledge());
    const proto::Candidate* best = state != nullptr ? state->Best() : nullptr;
    const auto bottleneck = best ? best->profile().bottleneck() : proto::BOTTLENECK_UNSPECIFIED;
    const absl::StatusOr<Advice> advice = ReadAdvice(settings.knowledge(), task, device);
    if (!advice.ok()) Tell("warning: " + std::string(advice.status().message()));
    for (const Tip& tip : TopTips(advice.value_or(Advice()).tips, bottleneck, kTips)) {
      options.insights.push_back(tip.text);
    }
  }
  LR_ASSIGN_OR_RETURN(const std::string text, WriteBrief(task, device, options));
  Print(Printable(text));
  return absl::OkStatus();
}

}  // namespace

Exit BriefCommand(const Invocation& invocation) {
  if (!HoldsARun(invocation.out)) {
    LR_ASSIGN_OR_RETURN(const LoadedCampaign loaded, LoadNamedTask(invocation));
    LR_RETURN_IF_ERROR(PrintBrief(loaded.tasks[0], loaded.settings, {}));
    return kExitDone;
  }
  LR_ASSIGN_OR_RETURN(const auto store, Store::OpenToRead(*invocation.out));
  LR_ASSIGN_OR_RETURN(const int index, FindNamedTask(*store, invocation));
  LR_ASSIGN_OR_RETURN(const proto::Settings settings,
                      SettingsForResume(invocation.search, store->state().settings()));
  LR_RETURN_IF_ERROR(PrintBrief(store->state().tasks()[index].definition().task(), settings,
                                {.store = store.get(), .index = index}));
  return kExitDone;
}

}  // namespace landrace
