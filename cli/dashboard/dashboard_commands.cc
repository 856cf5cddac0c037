#include "cli/dashboard/dashboard_commands.h"

#include <fmt/format.h>

#include <cstdio>
#include <thread>

#include "archive/store_folder.h"
#include "cli/access/listening.h"
#include "cli/access/remote.h"
#include "cli/dashboard/live_dashboard.h"
#include "cli/dashboard/report_html.h"
#include "cli/dashboard/watched_folder.h"
#include "cli/flags/shared_flags.h"
#include "cli/shell/overwriting.h"
#include "cli/shell/signals.h"
#include "cli/shell/words.h"
#include "dashboard/documents.h"
#include "knowledge/folder.h"

namespace landrace {
namespace {

absl::Status CheckKnowledgeToShow(const Flag& flag) {
  if (!flag || flag == "none") return absl::OkStatus();
  std::error_code ignored;
  if (std::filesystem::exists(*flag, ignored)) return CheckKnowledgeIsThere(*flag);
  return absl::InvalidArgumentError(fmt::format("--knowledge: there is no folder '{}'", *flag));
}

// In an older run, a task's folder can have the usual name.
std::filesystem::path DefaultReportFile(const std::filesystem::path& run) {
  std::filesystem::path file = run / "report.html";
  std::error_code ignored;
  for (int copy = 2; is_directory(file, ignored); ++copy) {
    file = run / fmt::format("report-{}.html", copy);
  }
  return file;
}

absl::StatusOr<std::filesystem::path> ReadReportFile(const Invocation& in) {
  if (in.connect && !in.out) return absl::InvalidArgumentError("give --out with the file to write");
  std::filesystem::path file =
      in.out ? std::filesystem::path(*in.out) : DefaultReportFile(in.folder);
  std::error_code ignored;
  if (file.has_filename() &&
      (!exists(file, ignored) || std::filesystem::is_regular_file(file, ignored))) {
    LR_RETURN_IF_ERROR(CheckPlaceForReport(file));
    return file;
  }
  return absl::InvalidArgumentError(
      fmt::format("--out takes a file such as report.html, not '{}'", file.string()));
}

Exit ReportCommand(const Invocation& in) {
  LR_ASSIGN_OR_RETURN(const std::filesystem::path file, ReadReportFile(in));
  LR_RETURN_IF_ERROR(CheckKnowledgeToShow(in.search.knowledge));
  LR_ASSIGN_OR_RETURN(const ReadableRun run, OpenRunToRead(in));
  const Route coordinator = in.connect ? ReadRoute(in) : Route{in.folder, in.service.token_file};
  LR_ASSIGN_OR_RETURN(
      const HtmlReport report,
      ReportHtml(*run.store, {.folder = in.folder.empty() ? "campaign" : in.folder,
                              .status = StatusDocument(coordinator, in.connect ? in.folder : ""),
                              .knowledge = in.search.knowledge,
                              .every_candidate = in.report.candidates}));
  LR_RETURN_IF_ERROR(WriteAtomically(std::filesystem::absolute(file), report.html));
  if (report.with_source < report.candidates) {
    Tell(fmt::format("it has the sources of {} of {} candidates; --candidates puts in all",
                     report.with_source, report.candidates));
  }
  Print(in.report.json ? ObjectJson({{"file", StringJson(std::filesystem::absolute(file))},
                                     {"bytes", std::to_string(report.html.size())},
                                     {"candidates", std::to_string(report.candidates)},
                                     {"with_source", std::to_string(report.with_source)}}) +
                             "\n"
                       : Printable(fmt::format("wrote {}\n", file.string())));
  return kExitDone;
}

Exit DashboardCommand(const Invocation& in) {
  WindUpOnInterrupt();
  if (WatchedFolder::CampaignsIn(in.folder).empty())
    LR_RETURN_IF_ERROR(CheckStoreFormat(in.folder));
  LR_RETURN_IF_ERROR(CheckKnowledgeToShow(in.search.knowledge));
  const std::string address = in.search.listen.value_or(kAnyLoopbackPort);
  LR_RETURN_IF_ERROR(ParseHostAndPort(address).status());
  LR_ASSIGN_OR_RETURN(const Listening listening, ReadListening(address, in.service, in.folder));
  LR_ASSIGN_OR_RETURN(const auto dashboard, LiveDashboard::Open(listening));
  LR_RETURN_IF_ERROR(
      dashboard->Show(in.folder, {in.folder, in.service.token_file}, in.search.knowledge));
  if (in.report.json) Print(ObjectJson({{"url", StringJson(dashboard->url())}}) + "\n");
  std::fflush(stdout);
  while (!Interrupted()) std::this_thread::sleep_for(std::chrono::milliseconds(50));
  return kExitDone;
}

void AddKnowledgeToShow(Grammar app, Invocation& in) {
  app.Value("--knowledge", "DIR|none", in.search.knowledge,
            "The knowledge base to show (the run's)");
}

}  // namespace

void DeclareDashboardCommands(Grammar program, Invocation& in) {
  Grammar report = AddCommand(program, in, "report", ReportCommand,
                              "Write a run as one HTML file that needs no network",
                              "runs/rmsnorm --out norm.html");
  report.Operand("DIR", in.folder, "The run's folder; with --connect, a campaign",
                 Grammar::Need::kOptional);
  report.Value("--out", "FILE", in.out, "The file to write (DIR/report.html)");
  report.Toggle("--candidates", in.report.candidates, "Keep every source, also of a large run");
  AddKnowledgeToShow(report, in);
  AddConnectFlags(report, in);

  Grammar dashboard =
      AddCommand(program, in, "dashboard", DashboardCommand,
                 "Offer the live page of a run, finished or running elsewhere", "runs/rmsnorm");
  dashboard.Operand("DIR", in.folder, "The folder of a run, or of `serve`");
  dashboard.Value("--listen", "HOST:PORT", in.search.listen,
                  "Its address (a free port of loopback)");
  AddListenerFlags(dashboard, in.service);
  AddKnowledgeToShow(dashboard, in);
}

}  // namespace landrace
