// The `kb` commands.
#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include "cli/access/listening.h"
#include "cli/access/remote.h"
#include "cli/flags/flag_values.h"
#include "cli/flags/invocation.h"
#include "cli/kb/kb_commands.h"
#include "cli/kb/kb_report.h"
#include "cli/kb/kb_upkeep.h"
#include "cli/reports/json.h"
#include "cli/shell/overwriting.h"
#include "cli/shell/signals.h"
#include "cli/shell/words.h"
#include "coordinator/knowledge_service.h"
#include "coordinator/server.h"
#include "knowledge/exchange.h"
#include "knowledge/folder.h"
#include "knowledge/knowledge_base.h"
#include "knowledge/starter.h"
#include "knowledge/workload.h"
#include "task/bottleneck_names.h"
#include "task/mistake.h"

namespace landrace {
namespace {

// Nothing without --connect.
absl::StatusOr<std::optional<Endpoint>> RemoteKnowledge(const Invocation& invocation) {
  if (!invocation.connect) {
    if (invocation.service.token_file)
      return absl::InvalidArgumentError("--token-file needs --connect");
    return std::nullopt;
  }
  if (invocation.search.knowledge || invocation.kb.embedder || invocation.kb.embedder_url) {
    return absl::InvalidArgumentError(
        "with --connect, the folder and the embedder are the server's");
  }
  return ReadEndpoint(invocation);
}

absl::StatusOr<proto::QueryRequest> ReadQuery(const Invocation& invocation) {
  const KbFlags& flags = invocation.kb;
  proto::QueryRequest request;
  request.set_text(fmt::format("{}", fmt::join(flags.text, " ")));
  request.set_device(flags.device.value_or(""));
  request.set_dtype(flags.dtype.value_or(""));
  request.set_pitfalls(flags.pitfalls);
  if (flags.top) {
    LR_ASSIGN_OR_RETURN(const int64_t top, ReadInteger("--top", *flags.top, 1, 1000000));
    request.set_top(static_cast<int>(top));
  }
  if (flags.bottleneck) {
    std::string name = *flags.bottleneck;
    std::replace(name.begin(), name.end(), '-', '_');
    if (name.ends_with("_bound")) name.erase(name.rfind('_'));
    const std::optional<proto::Bottleneck> bottleneck = BottleneckNamed(name);
    if (!bottleneck) {
      return absl::InvalidArgumentError(
          front::Unknown("bottleneck", *flags.bottleneck, BottleneckNames()));
    }
    request.set_bottleneck(*bottleneck);
  }
  if (invocation.task) {
    LR_ASSIGN_OR_RETURN(const DimOverrides overrides, ReadDimOverrides(invocation.set));
    LR_ASSIGN_OR_RETURN(const Task task, LoadTask(*invocation.task, overrides));
    *request.mutable_workload() = DescribeWorkload(task);
  } else if (!invocation.set.empty()) {
    return absl::InvalidArgumentError("--set needs --task");
  }
  LR_RETURN_IF_ERROR(CheckQuery(request));
  return request;
}

absl::StatusOr<proto::QueryReply> AskKnowledge(const Invocation& invocation,
                                               const proto::QueryRequest& request) {
  LR_ASSIGN_OR_RETURN(const std::optional<Endpoint> remote, RemoteKnowledge(invocation));
  if (remote) return QueryRemoteKnowledge(*remote, request);
  LR_ASSIGN_OR_RETURN(const auto embedder,
                      MakeEmbedder(invocation.kb.embedder, invocation.kb.embedder_url));
  LR_ASSIGN_OR_RETURN(const auto folder, CaughtUpFolder(invocation.search));
  LR_ASSIGN_OR_RETURN(const auto base, KnowledgeBase::Open(folder, embedder.get()));
  return base->Query(request);
}

Exit MergeLessons(const Invocation& invocation, const Lessons& lessons,
                  const std::string& provenance = "") {
  LR_ASSIGN_OR_RETURN(const auto folder, CaughtUpFolder(invocation.search, /*to_write=*/true));
  LR_ASSIGN_OR_RETURN(const auto records, Records::OpenToWrite(folder, std::chrono::minutes(5)));
  LR_ASSIGN_OR_RETURN(const Learned learned, Learn(*records, lessons));
  LR_RETURN_IF_ERROR(OpenWorkloadIndex(*records).status());
  Print(KnowledgeImportReport(lessons, learned, provenance, invocation.report.json));
  return kExitDone;
}

}  // namespace

Exit KbQueryCommand(const Invocation& invocation) {
  LR_ASSIGN_OR_RETURN(const proto::QueryRequest request, ReadQuery(invocation));
  LR_ASSIGN_OR_RETURN(const proto::QueryReply reply, AskKnowledge(invocation, request));
  for (const std::string& warning : reply.warnings()) Tell("warning: " + warning);
  Print(FindingsReport(reply, request.pitfalls(), invocation.report.json));
  return kExitDone;
}

Exit KbStatsCommand(const Invocation& invocation) {
  LR_ASSIGN_OR_RETURN(const std::optional<Endpoint> remote, RemoteKnowledge(invocation));
  if (remote) {
    LR_ASSIGN_OR_RETURN(const auto stats, RemoteKnowledgeStats(*remote));
    Print(KnowledgeStatsReport(stats, *invocation.connect, invocation.report.json));
    return kExitDone;
  }
  LR_ASSIGN_OR_RETURN(const auto folder, CaughtUpFolder(invocation.search));
  LR_ASSIGN_OR_RETURN(const auto records, Records::OpenToRead(folder));
  LR_ASSIGN_OR_RETURN(const auto stats, records->CheckedStats());
  Print(KnowledgeStatsReport(stats, folder.string(), invocation.report.json));
  return kExitDone;
}

Exit KbExportCommand(const Invocation& invocation) {
  const std::string& file = invocation.kb.file;
  if (IsStandardOutput(file) && invocation.report.json) {
    return absl::InvalidArgumentError("--json and '-' would both write to standard output");
  }
  if (!IsStandardOutput(file)) LR_RETURN_IF_ERROR(CheckPlaceForKnowledge(file));
  LR_ASSIGN_OR_RETURN(const auto folder, CaughtUpFolder(invocation.search));
  LR_ASSIGN_OR_RETURN(const auto records, Records::OpenToRead(folder));
  LR_ASSIGN_OR_RETURN(const Learned written, ExportKnowledge(*records, file));
  if (!IsStandardOutput(file)) Print(KnowledgeExportReport(written, file, invocation.report.json));
  return kExitDone;
}

Exit KbImportCommand(const Invocation& invocation) {
  LR_ASSIGN_OR_RETURN(const Lessons lessons, ReadKnowledgeFile(invocation.kb.file));
  return MergeLessons(invocation, lessons);
}

Exit KbStarterCommand(const Invocation& invocation) {
  LR_ASSIGN_OR_RETURN(const StarterPack pack, ReadStarterPack());
  return MergeLessons(invocation, pack.lessons, pack.provenance);
}

Exit KbServeCommand(const Invocation& invocation) {
  WindUpOnInterrupt();
  LR_RETURN_IF_ERROR(ParseHostAndPort(*invocation.search.listen).status());
  LR_ASSIGN_OR_RETURN(auto embedder,
                      MakeEmbedder(invocation.kb.embedder, invocation.kb.embedder_url));
  LR_ASSIGN_OR_RETURN(const auto folder, CaughtUpFolder(invocation.search));
  LR_ASSIGN_OR_RETURN(const Listening listening,
                      ReadListening(*invocation.search.listen, invocation.service, folder));
  LR_ASSIGN_OR_RETURN(const auto server,
                      Server::StartWithoutRun(listening, {folder, std::move(embedder)}));
  // A folder that cannot be written can still be served, unless a new token has to go into it.
  if (MakeKnowledgeFolder(folder).ok() || !listening.token.empty()) {
    LR_RETURN_IF_ERROR(Announce(*server, folder));
  } else {
    Tell(fmt::format("listening on {}", server->address()));
  }
  while (!Interrupted()) std::this_thread::sleep_for(std::chrono::milliseconds(50));
  WithdrawAddress(folder);
  if (invocation.report.json) Print(ExitJson(kExitDone));
  return kExitDone;
}

}  // namespace landrace
