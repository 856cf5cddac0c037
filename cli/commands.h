// The commands, with their flags as the user typed them. docs/command-line.md describes each.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/access/service_flags.h"
#include "cli/campaigns/campaign_flags.h"
#include "cli/grammar.h"
#include "cli/llm_flags.h"

namespace landrace {

constexpr int kExitDone = 0;
constexpr int kExitFailed = 1;
constexpr int kExitBadInput = 2;
constexpr int kExitInterrupted = 130;

struct ReportFlags {
  bool json = false;
  bool candidates = false;
  bool calls = false;
  bool prompts = false;
  Flag call;
};

struct SearchFlags {
  Flag budget, evals, seed, target, emitters, knowledge;
  Flag selection, islands, migration, axes;
  Flag listen, local_workers;
  std::optional<bool> early_stop, gradients, sanitizer, counters, peers;
  LlmFlags llm;
};

struct KbFlags {
  std::vector<std::string> text;
  std::vector<std::string> edits;
  std::string file;
  Flag device, bottleneck, dtype, top, embedder, embedder_url, run;
  bool pitfalls = false;
  bool restore = false;
};

// How a PyTorch file is read.
struct TorchFlags {
  bool eval = false;
  bool tf32 = false;
  Flag tune_at;
};

// The flags of all commands. Each command accepts and reads its own.
struct Invocation {
  std::vector<std::string> task_files;
  std::string task_file, kernel_file, folder;
  std::vector<std::string> set;
  Flag out, format, task, connect, compilers, parent, replay, against;
  bool force = false;
  SearchFlags search;
  CampaignFlags campaign;
  KbFlags kb;
  ServiceFlags service;
  TorchFlags torch;
  ReportFlags report;
};

Exit RunCommand(const Invocation& invocation);
Exit ResumeCommand(const Invocation& invocation);
Exit ShowCommand(const Invocation& invocation);
Exit CheckCommand(const Invocation& invocation);
Exit TuneCommand(const Invocation& invocation);
Exit ExportCommand(const Invocation& invocation);
Exit KbQueryCommand(const Invocation& invocation);
Exit KbStatsCommand(const Invocation& invocation);
Exit KbExportCommand(const Invocation& invocation);
Exit KbImportCommand(const Invocation& invocation);
Exit KbServeCommand(const Invocation& invocation);
Exit WorkerCommand(const Invocation& invocation);
Exit DoctorCommand(const Invocation& invocation);

}  // namespace landrace
