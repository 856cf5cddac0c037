// The commands' flags, as the user typed them. docs/command-line.md describes each.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/flags/campaign_flags.h"
#include "cli/flags/grammar.h"
#include "cli/flags/llm_flags.h"
#include "cli/flags/service_flags.h"
#include "cli/shell/exit_status.h"

namespace landrace {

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
  std::optional<bool> early_stop, gradients, bandit, sanitizer, counters, peers, starter;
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

}  // namespace landrace
