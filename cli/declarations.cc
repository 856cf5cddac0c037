#include "cli/declarations.h"

#include "cli/campaigns/campaign_commands.h"
#include "cli/dashboard/dashboard_commands.h"

namespace landrace {
namespace {

void AddCandidates(Grammar app, Invocation& in) {
  app.Toggle("--candidates", in.report.candidates, "List every candidate");
}

void AddSanitizer(Grammar app, Invocation& in) {
  app.Switch("sanitizer", in.search.sanitizer, "Confirm without compute-sanitizer");
}

// Those that `tune` shares with `run` and `resume`.
void AddRunFlags(Grammar app, Invocation& in) {
  SearchFlags& flags = in.search;
  app.Value("--budget", "TIME", flags.budget, "Search time for each task: 30s, 5m, 1h");
  app.Value("--evals", "N", flags.evals, "Evaluations for each task");
  app.Value("--seed", "N", flags.seed, "Seeds the inputs and the search");
  AddTarget(app, in);
  app.Switch("early-stop", flags.early_stop, "Go on at 98% of the device's limit");
  AddSanitizer(app, in);
  app.Switch("counters", flags.counters, "Do not run elites under Nsight Compute");
  app.Value("--knowledge", "DIR|none", flags.knowledge, "The knowledge base (in your data folder)");
}

void AddMachineFlags(Grammar app, Invocation& in) {
  SearchFlags& flags = in.search;
  app.Value("--listen", "HOST:PORT", flags.listen, "Take workers on this address");
  AddListenerFlags(app, in.service);
  AddDashboardFlags(app, in.service, /*on_by_default=*/false);
  app.Value("--local-workers", "N", flags.local_workers, "Workers to start here (1)");
  AddCandidates(app, in);
}

}  // namespace

Grammar AddCommand(Grammar parent, Invocation& in, const std::string& name,
                   Exit (*command)(const Invocation&), const std::string& help,
                   const std::string& example) {
  const Grammar added = parent.Command(name, help, example, [&in, command] { return command(in); });
  added.Toggle("--json", in.report.json, "Print one JSON object");
  return added;
}

void AddTarget(Grammar app, Invocation& in) {
  app.Value("--target", "auto|cuda|opencl", in.search.target, "The kind of device");
}

void AddSet(Grammar app, Invocation& in) { app.Values("--set", "DIM=N", in.set, "Override a dim"); }

void AddSettingsFlags(Grammar app, Invocation& in) {
  SearchFlags& flags = in.search;
  AddRunFlags(app, in);
  app.Value("--emitters", "A,B", flags.emitters, "Ways to propose candidates (all)");
  app.Value("--selection", "KIND", flags.selection,
            "Of parents: fitness (default), uniform, curiosity or islands");
  app.Value("--islands", "N", flags.islands, "Number of islands (4)");
  app.Value("--migration", "N", flags.migration, "Results between migrations (32); 0: never");
  app.Value("--axes", "A,B", flags.axes, "Of the grid (memory,algorithm,coordination,work)");
  app.Switch("gradients", flags.gradients, "Do not steer by transition gradients");
  app.Switch("peers", flags.peers, "Do not time a PyTorch module beside its winner");
  AddLlmFlags(app, flags.llm);
}

void AddSearchFlags(Grammar app, Invocation& in) {
  AddSettingsFlags(app, in);
  AddMachineFlags(app, in);
}

void DeclareProgram(Grammar program, Invocation& in) {
  DeclareSearchCommands(program, in);
  DeclareInitCommands(program, in);
  DeclareExportCommand(program, in);
  DeclareDashboardCommands(program, in);
  DeclareCampaignCommands(program, in);
  DeclareTraceCommand(program, in);
  DeclareKbCommands(program, in);
  DeclareServiceCommands(program, in);
  DeclareMcpCommand(program, in);
}

void DeclareSearchCommands(Grammar program, Invocation& in) {
  Grammar run =
      AddCommand(program, in, "run", RunCommand, "Search for the fastest kernel of each task",
                 "rmsnorm.yaml --budget 10s --out runs/rmsnorm");
  run.Operands("FILE", in.task_files, "Task files, PyTorch files, folders of them, or a campaign",
               Grammar::Need::kOptional);
  run.Value("--from", "DIR", in.campaign.from, "Begin with the elites of this run");
  run.Value("--out", "DIR", in.out, "The run's folder (a new one under runs/)");
  AddSet(run, in);
  DeclareTorchFlags(run, in.torch);
  AddSearchFlags(run, in);
  AddHostingFlags(run, in.campaign);

  Grammar resume =
      AddCommand(program, in, "resume", ResumeCommand,
                 "Continue a run; --budget and --evals are totals", "runs/rmsnorm --budget 1m");
  resume.Operand("DIR", in.folder, "The run's folder");
  AddSearchFlags(resume, in);
  AddHostingFlags(resume, in.campaign);

  Grammar show = AddCommand(program, in, "show", ShowCommand, "Report on a run, also a live one",
                            "runs/rmsnorm");
  show.Operand("DIR", in.folder, "The run's folder; with --connect, a campaign",
               Grammar::Need::kOptional);
  AddConnectFlags(show, in);
  AddCandidates(show, in);
  show.Toggle("--calls", in.report.calls, "List every call to an LLM");
  show.Value("--call", "N", in.report.call, "Print one call's prompt and reply");
  show.Toggle("--prompts", in.report.prompts, "Print the evolved prompts, with their lineage");

  Grammar check = AddCommand(program, in, "check", CheckCommand, "Check and time one kernel file",
                             "rmsnorm.yaml mine.cu");
  check.Operand("TASK", in.task_file, "A task file");
  check.Operand("KERNEL", in.kernel_file, "A .cu or .cl kernel file");
  AddTarget(check, in);
  AddSet(check, in);
  check.Value("--seed", "N", in.search.seed, "Seeds the inputs");
  check.Value("--against", "KERNEL", in.against, "Compare with this kernel file");
  AddSanitizer(check, in);
  check.Switch("counters", in.search.counters, "Do not run it under Nsight Compute");

  Grammar tune =
      AddCommand(program, in, "tune", TuneCommand, "Search the params of one kernel file",
                 "spmv.yaml mine.cu --evals 100");
  tune.Operand("TASK", in.task_file, "A task file", Grammar::Need::kOptional);
  tune.Operand("KERNEL", in.kernel_file, "A .cu or .cl kernel file with params",
               Grammar::Need::kOptional);
  tune.Value("--replay", "CACHE", in.replay, "Search a Kernel Tuner cache file instead");
  tune.Value("--out", "DIR", in.out, "The run's folder (a new one under runs/)");
  AddSet(tune, in);
  AddRunFlags(tune, in);
  AddMachineFlags(tune, in);

  AddCommand(program, in, "doctor", DoctorCommand,
             "Say which devices work here, and why others do not", "--json");
}

}  // namespace landrace
